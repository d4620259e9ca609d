// Package tomlfile reads a TOML file into a tree that keeps what a map loses: the
// order of the keys, and the line of every value.
package tomlfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A Node is one value of a file.
type Node struct {
	File string
	Line int
	Key  string // in its table; an item of a list has the list's
	Path string // from the top, as in args.x.count
	// Value is a string, an int64, a float64, a bool, a [List], a [*Table], or nil for a date.
	Value any
}

// A List is an array, or an array of tables.
type List []*Node

// A Table is keys with their values.
type Table struct {
	Entries []*Node // in the file's order
	byKey   map[string]*Node
}

// Get returns the value of a key, or nil if there is none or n is no table.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	if table, ok := n.Value.(*Table); ok {
		return table.byKey[key]
	}
	return nil
}

// Items returns the items of a list. Any other value is a list of one.
func (n *Node) Items() List {
	if n == nil {
		return nil
	}
	if list, ok := n.Value.(List); ok {
		return list
	}
	return List{n}
}

// IsTable reports whether n is there, and is a table.
func (n *Node) IsTable() bool {
	if n == nil {
		return false
	}
	_, ok := n.Value.(*Table)
	return ok
}

// An Error is a mistake on a line of a file.
type Error struct {
	File string
	Line int
	Text string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Text) }

// Errorf returns an error that names the value's file, line and key.
func (n *Node) Errorf(format string, args ...any) *Error {
	return &Error{n.File, n.Line, strings.TrimPrefix(n.Path+": ", ": ") + fmt.Sprintf(format, args...)}
}

// The library's search for a repeated key takes time with the square of their number.
const maxKeys = 10_000

// Parse returns a file's top table, or an [*Error]. The name is for messages.
func Parse(name, text string) (*Node, error) {
	b := treeBuilder{root: &Node{File: name, Line: 1, Value: &Table{}}}
	for offset, c := range []byte(text) {
		if c == '\n' {
			b.newlines = append(b.newlines, offset)
		}
	}
	// The parser checks only syntax, so the tree is good only once the decoder agrees.
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for table := b.root; parser.NextExpression(); {
		table = b.add(table, parser.Expression())
		if b.keys > maxKeys {
			return nil, &Error{name, table.Line, "there are more than 10,000 keys, which is the limit"}
		}
	}
	if err := toml.Unmarshal([]byte(text), new(map[string]any)); err != nil {
		line := 1
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decode.Position()
		}
		return nil, &Error{name, line, "this is not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ") + hint(text, line)}
	}
	return b.root, nil
}

// hint names the usual causes of a line that does not parse.
func hint(text string, line int) string {
	lines := strings.Split(text, "\n")
	code, _, _ := strings.Cut(lines[min(max(line, 1), len(lines))-1], "#")
	_, value, assigns := strings.Cut(code, "=")
	switch {
	case strings.ContainsAny(code, "“”‘’"):
		return "; the line has curly quotes"
	case strings.ContainsRune(code, '\u00a0'):
		return "; the line has a no-break space"
	case strings.Contains(value, `\`):
		return "; write a path with / between its folders"
	case assigns && strings.ContainsAny(value, "*/^(KMabcdghijkmnopqvwxyz") && !strings.ContainsAny(value, `"'`):
		return `; names, expressions and sizes such as "64Ki" go in quotes`
	}
	return ""
}

type treeBuilder struct {
	root     *Node
	newlines []int // their offsets
	keys     int
}

// add takes one line of the file, and returns the table that later keys go in.
func (b *treeBuilder) add(table *Node, line *unstable.Node) *Node {
	switch line.Kind {
	case unstable.Table:
		return b.walk(b.root, line.Key())
	case unstable.ArrayTable:
		list := b.walk(b.root, line.Key())
		items, _ := list.Value.(List)
		item := *list
		item.Line, item.Value = b.line(line.Child(), list.Line), &Table{}
		items = append(items, &item)
		list.Value = items
		return &item
	default:
		b.fill(b.walk(table, line.Key()), line.Value())
		return table
	}
}

// walk follows a dotted key, and makes the tables that are not there yet.
func (b *treeBuilder) walk(at *Node, key unstable.Iterator) *Node {
	for b.keys <= maxKeys && key.Next() {
		if items := at.Items(); len(items) > 0 {
			at = items[len(items)-1]
		}
		name := string(key.Node().Data)
		next := at.Get(name)
		if next == nil {
			const longestPath = 200
			path := strings.TrimPrefix(at.Path+"."+name, ".")
			next = &Node{File: at.File, Line: b.line(key.Node(), at.Line), Key: name, Path: path[:min(len(path), longestPath)], Value: &Table{}}
			b.keys++
			if table, ok := at.Value.(*Table); ok {
				if table.byKey == nil {
					table.byKey = map[string]*Node{}
				}
				table.byKey[name], table.Entries = next, append(table.Entries, next)
			}
		}
		at = next
	}
	return at
}

func (b *treeBuilder) fill(n *Node, value *unstable.Node) {
	text := string(value.Data)
	switch children := value.Children(); value.Kind {
	case unstable.String:
		n.Value = text
	case unstable.Bool:
		n.Value = text == "true"
	case unstable.Integer:
		n.Value, _ = strconv.ParseInt(text, 0, 64) // the decoder reports one that does not fit
	case unstable.Float:
		n.Value, _ = strconv.ParseFloat(strings.NewReplacer("_", "", "+nan", "nan", "-nan", "nan").Replace(text), 64)
	case unstable.Array:
		list := List{}
		for children.Next() {
			item := &Node{File: n.File, Line: b.line(children.Node(), n.Line), Key: n.Key, Path: n.Path, Value: &Table{}}
			b.fill(item, children.Node())
			list = append(list, item)
		}
		n.Value = list
	case unstable.InlineTable:
		for children.Next() {
			b.add(n, children.Node())
		}
	default:
		n.Value = nil
	}
}

// line returns the line that a node starts on, if the parser has kept its place.
func (b *treeBuilder) line(n *unstable.Node, otherwise int) int {
	if n.Raw.Length == 0 {
		return otherwise
	}
	before, _ := slices.BinarySearch(b.newlines, int(n.Raw.Offset))
	return before + 1
}

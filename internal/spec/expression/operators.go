package expression

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

func (c *compiler) unary(n *ast.UnaryNode) Expr {
	x := c.number(n.Node)
	switch n.Operator {
	case "+":
		return Expr{Number: x}
	case "-":
		return Expr{Number: func(e Scope) float64 { return 0 - x(e) }} // -x(e) would spell 0 as -0
	}
	return Expr{Number: func(e Scope) float64 { return truth(x(e) == 0) }}
}

// Each operator has a function of its own, since a search evaluates a constraint for
// very many points.
func (c *compiler) binary(n *ast.BinaryNode) Expr {
	if left, ok := n.Left.(*ast.UnaryNode); ok && left.Operator == "not" && !slices.Contains([]string{"&&", "and", "||", "or"}, n.Operator) {
		// The parser binds it as C does its !, and a reader as Python does.
		return c.failf("put what follows not in brackets")
	}
	switch n.Operator {
	case "==", "!=":
		return c.equal(c.compile(n.Left), c.compile(n.Right), n.Operator == "==")
	case "in":
		return c.member(n)
	}
	x, y := c.number(n.Left), c.number(n.Right)
	f, ok := map[string]func(Scope) float64{
		"+":  func(e Scope) float64 { return x(e) + y(e) },
		"-":  func(e Scope) float64 { return x(e) - y(e) },
		"*":  func(e Scope) float64 { return x(e) * y(e) },
		"/":  func(e Scope) float64 { return x(e) / y(e) },
		"%":  func(e Scope) float64 { return remainder(x(e), y(e)) },
		"^":  func(e Scope) float64 { return math.Pow(x(e), y(e)) },
		"<":  func(e Scope) float64 { return truth(x(e) < y(e)) },
		"<=": func(e Scope) float64 { return truth(x(e) <= y(e)) },
		">":  func(e Scope) float64 { return truth(x(e) > y(e)) },
		">=": func(e Scope) float64 { return truth(x(e) >= y(e)) },
		"&&": func(e Scope) float64 { return truth(holds(x(e)) && holds(y(e))) },
		"||": func(e Scope) float64 { return truth(holds(x(e)) || holds(y(e))) },
	}[synonyms.Replace(n.Operator)]
	if !ok {
		return c.failf("there is no operator %s", n.Operator)
	}
	return Expr{Number: f}
}

var synonyms = strings.NewReplacer("**", "^", "and", "&&", "or", "||")

// remainder is math.Mod, which for whole numbers is many times slower than it need be.
func remainder(x, y float64) float64 {
	if a, b := int64(x), int64(y); float64(a) == x && float64(b) == y && b > 0 && math.Abs(x)+y < 1<<62 {
		return float64(a % b)
	}
	return math.Mod(x, y)
}

func (c *compiler) equal(x, y Expr, want bool) Expr {
	switch {
	case x.Number != nil && y.Number != nil:
		return Expr{Number: func(e Scope) float64 { return truth((x.Number(e) == y.Number(e)) == want) }}
	case x.Text != nil && y.Text != nil:
		return Expr{Number: func(e Scope) float64 { return truth((x.Text(e) == y.Text(e)) == want) }}
	}
	return c.failf("it compares a number with text")
}

func (c *compiler) member(n *ast.BinaryNode) Expr {
	list, ok := n.Right.(*ast.ArrayNode)
	if !ok {
		return c.failf("in takes a list, as in: version in [1, 2]")
	}
	var tests []Expr
	for _, item := range list.Nodes {
		tests = append(tests, c.equal(c.compile(n.Left), c.compile(item), true))
	}
	return Expr{Number: func(e Scope) float64 {
		return truth(slices.ContainsFunc(tests, func(test Expr) bool { return test.Holds(e) }))
	}}
}

var (
	ofOne = map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "round": math.Round,
		"sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log2": math.Log2,
	}
	ofSeveral = map[string]func(x, y float64) float64{"min": math.Min, "max": math.Max}
)

func (c *compiler) call(name string, args []ast.Node) Expr {
	one, several := ofOne[name], ofSeveral[name]
	switch {
	case one != nil && len(args) == 1:
		x := c.number(args[0])
		return Expr{Number: func(e Scope) float64 { return one(x(e)) }}
	case one != nil:
		return c.failf("%s takes one number", name)
	case several != nil && len(args) < 2:
		return c.failf("%s takes two numbers or more", name)
	case several == nil:
		known := slices.AppendSeq(slices.Collect(maps.Keys(ofOne)), maps.Keys(ofSeveral))
		slices.Sort(known)
		return c.failf("there is no function %s; there is: %s", name, strings.Join(known, ", "))
	}
	result := c.number(args[0])
	for _, arg := range args[1:] {
		x, y := result, c.number(arg)
		result = func(e Scope) float64 { return several(x(e), y(e)) }
	}
	return Expr{Number: result}
}

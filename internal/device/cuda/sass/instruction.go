package sass

import "slices"

// instructionBytes is the size of every instruction from Volta on.
const instructionBytes = 16

// An instruction is 128 bits. NVIDIA does not document them, so a test checks each field
// that is read here against nvdisasm.
type instruction struct{ low, high uint64 }

// bits returns a field, which may span both words.
func (in instruction) bits(first, count uint) uint64 {
	field := in.low>>first | in.high<<(64-first)
	if first >= 64 {
		field = in.high >> (first - 64)
	}
	return field & (1<<count - 1)
}

// An opcode is without the three bits that say which operands are registers.
type opcode uint16

// The opcodes that are looked for by name.
const (
	opDEPBAR       opcode = 0x11a
	opBAR          opcode = 0x11d
	opCALL         opcode = 0x144 // to a relative address
	opBRA          opcode = 0x147
	opBRX          opcode = 0x149
	opEXIT         opcode = 0x14d
	opRET          opcode = 0x150
	opMEMBAR       opcode = 0x192
	opLDGSTS       opcode = 0x1ae
	opLDGDEPBAR    opcode = 0x1af
	opUTMASTG      opcode = 0x1b5
	opUTMACMDFLUSH opcode = 0x1b7
)

func (in instruction) opcode() opcode { return opcode(in.bits(0, 9)) }

// A unit is the part of the card that an instruction of variable latency waits on.
type unit int

const (
	arithmetic unit = iota // doubles and matrix products, on the cards where they use a scoreboard
	special                // special functions and conversions
	constant               // constant memory and special registers
	shared                 // shared memory, and exchanges within a warp
	barrier
	load  // from global, local or texture memory
	store // to those, or an atomic
	asyncProduct
)

var units = map[opcode]unit{
	0x119: constant, 0x182: constant, 0x1ac: constant, 0x1c3: constant, // S2R LDC LDCU S2UR
	0x0ca: constant, 0x1c2: constant, // R2UR
	0x03b: shared, 0x044: shared, 0x184: shared, 0x188: shared, // LDSM STSM LDS STS
	0x18c: shared, 0x18d: shared, 0x189: shared, 0x1a1: shared, 0x1c4: shared, // ATOMS ATOMS SHFL MATCH REDUX
	0x11c: barrier, opBAR: barrier, 0x1a7: barrier, 0x1b2: barrier, 0x1c6: barrier, opMEMBAR: barrier, // B2R SYNCS SYNCS FENCE
	0x180: load, 0x181: load, 0x183: load, 0x199: load, 0x1b4: load, 0x1ba: load, opLDGSTS: load, opLDGDEPBAR: load, // LD LDG LDL SULD UTMALDG UBLKCP
	0x185: store, 0x186: store, 0x187: store, 0x19d: store, opUTMASTG: store, opUTMACMDFLUSH: store, // ST STG STL SUST
}

// isAtomic reports whether the instruction is ATOM, ATOMG or RED, in any of their forms.
func (in instruction) isAtomic() bool {
	return slices.Contains([]opcode{0x18a, 0x18b, 0x1a2, 0x1a3, 0x1a8, 0x1a9, 0x18e, 0x1a6}, in.opcode())
}

func (in instruction) unit() unit {
	switch op := in.opcode(); {
	case op >= 0x100 && op <= 0x113: // FLO BREV FCHK F2F F2I I2F FRND MUFU POPC
		return special
	case op >= 0x160 && op <= 0x170: // TEX TLD and their kin
		return load
	case in.isAtomic():
		return store
	case op >= 0x1f0 && op <= 0x1f3: // HGMMA and its kin
		return asyncProduct
	default:
		return units[op]
	}
}

// A warp has six scoreboards. An instruction of variable latency raises one until it has written its
// result, and perhaps another until it has read its operands. Others wait for them to be back at zero.
const scoreboards, noScoreboard = 6, 7

func (in instruction) raisesUntilWritten(scoreboard uint) bool {
	return in.bits(110, 3) == uint64(scoreboard)
}
func (in instruction) raisesUntilRead(scoreboard uint) bool {
	return in.bits(113, 3) == uint64(scoreboard)
}

// awaits reports whether the instruction waits for a scoreboard to be zero.
func (in instruction) awaits(scoreboard uint) bool {
	return in.bits(116+scoreboard, 1) == 1 || in.opcode() == opDEPBAR && in.bits(32+scoreboard, 1) == 1
}

// awaitsCount decodes DEPBAR.LE, which lets the latest few instructions on a scoreboard go on.
func (in instruction) awaitsCount() (scoreboard uint, pending int, ok bool) {
	return uint(in.bits(44, 3)), int(in.bits(38, 6)), in.opcode() == opDEPBAR && in.bits(47, 1) == 1
}

// jump returns how many instructions past the next one a BRA or a CALL leads.
func (in instruction) jump(capability int) int {
	const fieldBits = 48
	words := int64(in.bits(34, fieldBits)<<(64-fieldBits)) >> (64 - fieldBits)
	if capability >= 90 {
		words = words<<8 | int64(in.bits(16, 8))
	}
	return int(words * 4 / instructionBytes)
}

// fallsThrough reports whether the next instruction can follow this one.
func (in instruction) fallsThrough() bool {
	const always, plainBranch = 7, 0x947 // the predicate PT; a BRA with no uniform predicate
	guarded := in.bits(12, 4) != always || in.bits(87, 4) != always
	switch in.opcode() {
	case opBRA:
		onDivergence := in.bits(33, 1) == 1 // BRA.DIV and BRA.CONV
		return guarded || onDivergence || in.bits(0, 12) != plainBranch
	case opBRX, opEXIT, opRET:
		return guarded
	default:
		return true
	}
}

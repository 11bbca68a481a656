package metrics

import (
	"regexp"
	"slices"
)

// degree is how an expression depends on the hardware's counts.
type degree int

const (
	constant degree = iota
	linear
	other
)

// severalBlocks is the block of a derived counter that has no single one.
const severalBlocks = "derived"

// maxDepth bounds the nesting of expressions, which may be another process's.
const maxDepth = 64

// shape is what can be known of an expression without its value.
type shape struct {
	degree degree
	block  string // empty for a constant
}

func (a shape) with(operator string, b shape) shape {
	result := shape{other, severalBlocks}
	if a.block == "" || a.block == b.block {
		result.block = b.block
	} else if b.block == "" {
		result.block = a.block
	}
	switch {
	case operator == "*":
		result.degree = min(a.degree+b.degree, other)
	case operator == "/" && b.degree == constant, operator != "/" && a.degree == b.degree:
		result.degree = a.degree
	}
	return result
}

var token = regexp.MustCompile(`[\w.]+|\S`)

// shapeOf treats a name that is no counter's as a constant: it is a number, or a property of the chip.
func (c *Catalogue) shapeOf(name string) shape {
	d, defined := c.definitions[name]
	if !defined {
		return shape{}
	}
	if d.Expression == "" {
		return shape{linear, d.Block}
	}
	s, known := c.shapes[name]
	if !known {
		c.shapes[name] = shape{degree: other} // in case it refers to itself
		p := parser{c, token.FindAllString(d.Expression, -1)}
		s = p.sum()
		if len(p.tokens) > 0 {
			s.degree = other
		}
		c.shapes[name] = s
	}
	return s
}

// parser reads the SDK's expressions. It gives the degree other to one that it cannot read.
type parser struct {
	*Catalogue
	tokens []string
}

// take consumes and returns the next token if it is among the wanted ones, or if none are given.
func (p *parser) take(wanted ...string) (t string) {
	if len(p.tokens) > 0 && (len(wanted) == 0 || slices.Contains(wanted, p.tokens[0])) {
		t, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return t
}

func (p *parser) chain(operand func() shape, operators ...string) shape {
	s := operand()
	for operator := p.take(operators...); operator != ""; operator = p.take(operators...) {
		s = s.with(operator, operand())
	}
	return s
}

func (p *parser) sum() shape     { return p.chain(p.product, "+", "-") }
func (p *parser) product() shape { return p.chain(p.operand, "*", "/") }

func (p *parser) operand() shape {
	p.depth++
	defer func() { p.depth-- }()
	name := p.take()
	if name == "" || p.depth > maxDepth {
		return shape{degree: other}
	}
	if name != "(" {
		parenthesis := p.take("(")
		if parenthesis == "" {
			return p.shapeOf(name)
		}
	}
	s := p.sum()
	keepsDegree := name == "(" || name == "accumulate" || name == "select"
	if name == "reduce" {
		comma := p.take(",")
		reduction := p.take("sum", "avr")
		keepsDegree = comma != "" && reduction != ""
	}
	// Further arguments choose dimensions or a resolution.
	for len(p.tokens) > 0 && p.tokens[0] != ")" {
		p.take()
	}
	closed := p.take(")") != ""
	if !closed || !keepsDegree && s.degree != constant {
		s.degree = other
	}
	return s
}

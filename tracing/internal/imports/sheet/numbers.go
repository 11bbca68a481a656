package sheet

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gpuprof/gpuprof/tracing/internal/imports/jsonscan"
)

// Rounded is the cause and the remedy for a number that has lost digits.
const Rounded = "a spreadsheet has rounded away digits: use the original file"

const ambiguous = "whose separator could mark thousands or decimals: save numbers without thousands separators"

var (
	scientific = regexp.MustCompile(`^-?\d(?:[.,](\d+))?[eE]\+?(\d+)$`)
	oneGroup   = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	// grouped has the groups of a whole part, and its fraction.
	grouped = regexp.MustCompile(`^(-?[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[ '’\x{a0}\x{202f}]\d{3})+))` +
		`([.,]\d+)?$`)
)

// plain spells a number with no groups and a decimal point. A single separator before
// three digits marks thousands.
func (s *Sheet) plain(column, text string) string {
	if m := scientific.FindStringSubmatch(text); m != nil {
		if exponent, err := strconv.Atoi(m[2]); err != nil || exponent > len(m[1]) {
			s.refuse(column, "so "+Rounded)
		}
	} else if m := grouped.FindStringSubmatch(text); m != nil {
		text = strings.Map(func(r rune) rune {
			if r == '-' || '0' <= r && r <= '9' {
				return r
			}
			return -1
		}, m[1]) + m[2]
	}
	return strings.Replace(text, ",", ".", 1)
}

// number returns a cell without what keeps a spreadsheet from taking it for a number.
func (s *Sheet) number(column string) string {
	return strings.Trim(strings.TrimSpace(s.Text(column)), `'="`)
}

// Uint returns a whole number, or zero if there is no such column.
func (s *Sheet) Uint(column string) uint64 {
	text := s.number(column)
	if text == "" && !s.Has(column) {
		return 0
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	if oneGroup.MatchString(text) && strings.HasSuffix(text, "000") {
		s.refuse(column, ambiguous)
	}
	text = s.plain(column, text)
	n, ok := jsonscan.Decimal([]byte(text), 0)
	_, fraction, _ := strings.Cut(text, ".")
	if !ok || strings.Trim(fraction, "0") != "" && !scientific.MatchString(text) {
		s.refuse(column, "which is not a whole number")
	}
	return n
}

// Float returns any number.
func (s *Sheet) Float(column string) float64 {
	text := s.number(column)
	if oneGroup.MatchString(text) {
		// Where commas part the cells, a point is the decimal one.
		if s.csv.Comma != ',' || strings.Contains(text, ",") {
			s.refuse(column, ambiguous)
		}
	} else if strings.ContainsFunc(text, func(r rune) bool { return r < '.' || r > '9' }) ||
		strings.Count(text, ".") > 1 {
		text = s.plain(column, text)
	}
	value, err := strconv.ParseFloat(strings.Replace(text, "-nan", "nan", 1), 64)
	if err != nil {
		s.refuse(column, "which is not a number")
	}
	return value
}

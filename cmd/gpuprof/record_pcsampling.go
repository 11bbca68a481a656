package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/gpuprof/gpuprof/internal/stalls"
	"github.com/gpuprof/gpuprof/tracing"
)

// parsePCSampling returns nil for no texts. Others is as for stalls.Check.
func parsePCSampling(texts []string, others bool) (*tracing.PCSampling, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	s := &tracing.PCSampling{}
	set := func(setting string) error { return setPCSampling(s, setting) }
	if err := eachSetting(strings.Join(texts, ","), set); err != nil {
		return nil, err
	}
	return s, stalls.Check(s, others)
}

func setPCSampling(s *tracing.PCSampling, setting string) error {
	var v settingValues
	switch key, value, _ := strings.Cut(setting, "="); {
	case setting == "default":
	case setting == "serialize":
		s.Serialize = true
	case key == "period":
		s.Period = v.positive(value)
	case key == "buffer":
		s.HardwareBuffer = v.size(value)
	case key == "scratch":
		s.ScratchBuffer = v.size(value)
	case key == "pcs":
		s.PCsPerDrain = v.positive(value)
	case key == "method" && value != "":
		s.Method = value
	case key == "reason" && value != "":
		if !slices.Contains(s.StallReasons, value) {
			s.StallReasons = append(s.StallReasons, value)
		}
	default:
		return errors.New("use default, serialize, or a value for period, reason, buffer, scratch, pcs or method")
	}
	return v.err
}

// isPCSetting reports whether a word that was taken for the command was meant for
// --pc-sampling, whose value is optional and so must follow an equals sign.
func isPCSetting(word string) bool {
	first, _, _ := strings.Cut(word, ",")
	return setPCSampling(&tracing.PCSampling{}, first) == nil
}

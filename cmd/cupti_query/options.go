package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

const usage = `usage: cupti_query [-device N] [-getdomains | -getevents [-domain ID] | -getmetrics]

  -device N     the GPU to ask; 0 by default
  -getdomains   list its event domains
  -getevents    list the events of one domain; this is the default
  -domain ID    that domain; the GPU's first by default
  -getmetrics   list its metrics
  -help         print this; also -h and --help

Options may be in any letter case. Of several lists, domains win over events, and
events over metrics. The exit status is 0, 1 on failure, and 2 with no device or
an unknown domain.
`

type options struct {
	device, domain                 *uint32 // nil unless given
	help, domains, events, metrics bool
}

// parseOptions does not use package flag, which is case-sensitive and stops at an
// option that it does not know.
func parseOptions(args []string) (o options, err error) {
	for i := 0; i < len(args) && err == nil && !o.help; i++ {
		switch strings.ToLower(args[i]) {
		case "-help", "--help", "-h":
			o.help = true
		case "-getdomains":
			o.domains = true
		case "-getevents":
			o.events = true
		case "-getmetrics":
			o.metrics = true
		case "-device":
			o.device, err = number(args[i], args[i+1:])
			i++
		case "-domain":
			o.domain, err = number(args[i], args[i+1:])
			i++
		default:
			fmt.Fprintf(os.Stderr, "cupti_query: warning: ignoring the unknown option %s\n", args[i])
		}
	}
	return o, err
}

func number(option string, rest []string) (*uint32, error) {
	if len(rest) == 0 {
		return nil, fmt.Errorf("%s needs a number: see -help", option)
	}
	n, err := strconv.ParseUint(rest[0], 10, 32)
	if err != nil {
		return nil, fmt.Errorf("%s needs a number from 0 up, not %q: see -help", option, rest[0])
	}
	return new(uint32(n)), nil
}

package analysis

import (
	"github.com/gpuprof/gpuprof/tracing/internal/idle"
	"github.com/gpuprof/gpuprof/tracing/internal/ledger"
)

// maxAccounts is how many accounts keep their places apart. Later ones have none.
const maxAccounts = 1 << 15

// topic is what an account adds up: the idle time with one idle.Cause, or one of these.
type topic uint8

const (
	// busyTime counts each piece of work.
	busyTime = topic(idle.Causes) + iota
	// paceTime adds up the results of Pace.
	paceTime
	// These are the times in which a GPU ran nothing else.
	exposedCollectives
	exposedCopies
	// These count the kernels or copies, and add up their bytes.
	collectiveBytes
	pageableBytes
	// heldBytes adds allocations and subtracts frees.
	heldBytes
)

// accountKey identifies an account of one GPU.
type accountKey struct {
	// These are labels: of a line, of the line that ended a pause, and of a scope or a kernel.
	line, next, name uint32
	topic            topic
	// These are as in an idle.Part.
	hidden, long, sampled bool
}

type account struct {
	accountKey
	gpu *gpu
	*ledger.Account
}

type gpuAccount struct {
	gpu *gpu
	accountKey
}

// accounts has what idle times and findings are worked out from.
type accounts struct {
	ledger ledger.Ledger
	all    []account
	byKey  map[gpuAccount]*ledger.Account
	// recent saves most lookups in byKey.
	recent [1 << 10]account
}

func (as *accounts) add(g *gpu, key accountKey, e ledger.Entry) {
	recent := &as.recent[(key.line*16+uint32(key.topic)+g.number*61)%uint32(len(as.recent))]
	if recent.gpu != g || recent.accountKey != key {
		*recent = account{key, g, as.of(g, key)}
	}
	as.ledger.Add(recent.Account, e)
}

func (as *accounts) of(g *gpu, key accountKey) *ledger.Account {
	a := as.byKey[gpuAccount{g, key}]
	if a == nil && len(as.all) >= maxAccounts {
		key = accountKey{topic: key.topic, hidden: key.hidden, long: key.long}
		a = as.byKey[gpuAccount{g, key}]
	}
	if a == nil {
		if as.byKey == nil {
			as.byKey = map[gpuAccount]*ledger.Account{}
		}
		a = as.ledger.Open()
		as.byKey[gpuAccount{g, key}] = a
		as.all = append(as.all, account{key, g, a})
	}
	return a
}

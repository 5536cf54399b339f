// A program that profiles itself with the Pyroscope SDK. Each kind of profile has one function
// that stands out in it.
//
//	client SERVER_URL TENANT
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

const (
	spanID      = "00f067aa0ba902b7"
	parkedCount = 25
	hoardCount  = 32
)

var (
	sink  uint64
	hoard [hoardCount][]byte
)

// spin works for a fixed number of rounds, so that a busy machine yields as many samples.
func spin() {
	for i := uint64(0); i < 200_000_000; i++ {
		sink = sink*6364136223846793005 + i
	}
}

//go:noinline
func burnInCheckout() { spin() }

//go:noinline
func burnInSpan() { spin() }

//go:noinline
func hoardMemory() {
	for i := range hoard {
		hoard[i] = make([]byte, 1<<20)
	}
}

//go:noinline
func stayParked(started *sync.WaitGroup) {
	started.Done()
	select {}
}

//go:noinline
func holdLock() {
	var lock sync.Mutex
	var holders sync.WaitGroup
	for range 4 {
		holders.Go(func() {
			lock.Lock()
			time.Sleep(20 * time.Millisecond)
			lock.Unlock()
		})
	}
	holders.Wait()
}

//go:noinline
func waitForChannel() { <-time.After(100 * time.Millisecond) }

// errorsOnly ends the program when the SDK reports a fault, such as a refused upload.
type errorsOnly struct{}

func (errorsOnly) Infof(string, ...any)              {}
func (errorsOnly) Debugf(string, ...any)             {}
func (errorsOnly) Errorf(format string, args ...any) { log.Fatalf(format, args...) }

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: client SERVER_URL TENANT")
	}
	debug.SetGCPercent(-1) // A collection that starts in hoardMemory allocates there too.
	runtime.MemProfileRate = 4096
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName: "my.go.app",
		ServerAddress:   os.Args[1],
		TenantID:        os.Args[2],
		Tags:            map[string]string{"region": "eu-west"},
		UploadRate:      time.Minute, // So that the one upload is that of Flush.
		Logger:          errorsOnly{},
		ProfileTypes: []pyroscope.ProfileType{
			pyroscope.ProfileCPU, pyroscope.ProfileGoroutines,
			pyroscope.ProfileAllocObjects, pyroscope.ProfileAllocSpace,
			pyroscope.ProfileInuseObjects, pyroscope.ProfileInuseSpace,
			pyroscope.ProfileMutexCount, pyroscope.ProfileMutexDuration,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration,
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	var started sync.WaitGroup
	started.Add(parkedCount)
	for range parkedCount {
		go stayParked(&started)
	}
	started.Wait()
	hoardMemory()
	holdLock()
	waitForChannel()
	pyroscope.TagWrapper(context.Background(), pyroscope.Labels("endpoint", "checkout"),
		func(context.Context) { burnInCheckout() })
	// These are the labels that the OpenTelemetry integration sets.
	pyroscope.TagWrapper(context.Background(), pyroscope.Labels("span_id", spanID, "span_name", "pay"),
		func(context.Context) { burnInSpan() })

	runtime.GC() // A heap profile shows what the last collection saw.
	profiler.Flush(true)
	if err := profiler.Stop(); err != nil {
		log.Fatal(err)
	}
}

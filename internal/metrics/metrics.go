// Package metrics names what a server measures, and serves it to Prometheus.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tarry/tarry/internal/store"
)

// MaxSkew is how far the clocks may differ without a warning.
const MaxSkew = 2 * time.Second

// Set is one server's metrics. Counters count this server's work; gauges are
// read from the store, and describe all of it.
type Set struct {
	WaitsEnded    *prometheus.CounterVec
	RunsEnded     *prometheus.CounterVec
	Callbacks     *prometheus.CounterVec
	Deliveries    *prometheus.CounterVec
	Damaged       prometheus.Counter
	BlockedReads  prometheus.Gauge
	TimerLateness prometheus.Histogram
	CommitSeconds prometheus.Histogram
	CommitSize    prometheus.Histogram

	registry *prometheus.Registry
	store    *store.Store
	log      *slog.Logger
}

// New registers every metric, with its known labels at zero.
func New(db *store.Store, log *slog.Logger) *Set {
	s := &Set{registry: prometheus.NewRegistry(), store: db, log: log}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), storeGauges{s})
	factory := promauto.With(s.registry)
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	s.WaitsEnded = counters("tarry_waits_ended_total", "Waits that ended.", "status", "complete", "timeout", "rejected", "cancelled", "failed")
	s.RunsEnded = counters("tarry_runs_ended_total", "Runs that ended.", "status", "complete", "stopped", "failed", "cancelled")
	s.Callbacks = counters("tarry_callbacks_total", "POSTs to callback URLs.", "result",
		"accepted", "complete", "rejected", "ignored", "duplicate", "conflict", "late", "unknown", "invalid", "error")
	s.Deliveries = counters("tarry_deliveries_total", "Delivery attempts; failed means given up.", "result", "delivered", "retry", "failed")
	s.Damaged = factory.NewCounter(prometheus.CounterOpts{Name: "tarry_damaged_rows_total", Help: "Times that a damaged row was met."})
	s.BlockedReads = factory.NewGauge(prometheus.GaugeOpts{Name: "tarry_reads_blocked", Help: "Blocking reads that this server holds."})
	s.TimerLateness = histogram("tarry_timer_lateness_seconds", "How long after its deadline a wait ended.", prometheus.ExponentialBuckets(0.0005, 3, 12))
	s.CommitSeconds = histogram("tarry_commit_seconds", "Time of one group commit, from its first lock to its sync.", prometheus.ExponentialBuckets(0.00025, 2, 14))
	s.CommitSize = histogram("tarry_commit_commands", "Commands in one group commit.", prometheus.ExponentialBuckets(1, 2, 10))
	return s
}

// Handler serves the metrics. While the database is away its gauges are absent.
func (s *Set) Handler() http.Handler {
	return promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{})
}

// CheckSkew reads the database's clock, and warns if it is far from ours.
func (s *Set) CheckSkew(ctx context.Context) (time.Duration, error) {
	skew, err := s.store.Skew(ctx)
	if err == nil && skew.Abs() > MaxSkew {
		s.log.Warn("the database's clock differs from this machine's; deadlines follow the database", "skew", skew.Round(time.Millisecond).String())
	}
	return skew, err
}

var (
	skewGauge   = prometheus.NewDesc("tarry_db_clock_skew_seconds", "How far the database's clock is ahead of this server's.", nil, nil)
	tallyGauges = map[string]*prometheus.Desc{
		store.WaitsWaiting:      prometheus.NewDesc("tarry_waits_waiting", "Waits that have not ended.", nil, nil),
		store.DeliveriesPending: prometheus.NewDesc("tarry_deliveries_pending", "Deliveries that are queued or being tried.", nil, nil),
		store.RunsLive:          prometheus.NewDesc("tarry_runs_live", "Runs that are running or waiting.", nil, nil),
		store.ResultsGivenUp:    prometheus.NewDesc("tarry_results_given_up", "Stored waits whose resume delivery was given up.", nil, nil),
	}
)

type storeGauges struct{ *Set }

func (storeGauges) Describe(descs chan<- *prometheus.Desc) {
	descs <- skewGauge
	for _, desc := range tallyGauges {
		descs <- desc
	}
}

func (g storeGauges) Collect(gauges chan<- prometheus.Metric) {
	ctx := context.Background()
	skew, err := g.CheckSkew(ctx)
	if err != nil {
		return
	}
	gauges <- prometheus.MustNewConstMetric(skewGauge, prometheus.GaugeValue, skew.Seconds())
	if totals, err := g.store.Tallies(ctx); err == nil {
		for name, desc := range tallyGauges {
			gauges <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(totals[name]))
		}
	}
}

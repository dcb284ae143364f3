package action

import (
	"context"
	"time"

	"github.com/installer/installer/internal/report"
)

// metricsPeriod is how far behind the metrics of a watch may be.
const metricsPeriod = 5 * time.Second

// keepMetrics rewrites the metrics file until ctx ends: a watch's report may be months away.
func (w *watcher) keepMetrics(ctx context.Context, whole report.Report) {
	var complaint string
	for {
		now := whole
		if describe := w.describe.Load(); describe != nil {
			(*describe)(&now)
		}
		now.Finish()
		if err := w.session.saveMetrics(&now); err != nil && err.Error() != complaint {
			complaint = err.Error()
			w.log("cannot write the metrics: " + complaint)
		}
		select {
		case <-time.After(metricsPeriod):
		case <-ctx.Done():
			return
		}
	}
}

package main

import "testing"

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{7: {7}, 2: {9, 1, 2}, 2.5: {4, 1, 3, 2}} {
		if got := median(values); got != want {
			t.Errorf("median(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestPercentileIsNearestRank(t *testing.T) {
	var descending []float64
	for value := 200.0; value > 0; value-- {
		descending = append(descending, value)
	}
	for percent, want := range map[float64]float64{0: 1, 50: 100, 99: 198, 99.9: 200, 100: 200} {
		if got := percentile(descending, percent); got != want {
			t.Errorf("percentile %v = %v, want %v", percent, got, want)
		}
	}
}

func TestFormatFigure(t *testing.T) {
	for value, want := range map[float64]string{0.204: "0.20", 12.34: "12.3", 999.6: "1,000", 1e6: "1,000,000"} {
		if got := formatFigure(value); got != want {
			t.Errorf("formatFigure(%v) = %q, want %q", value, got, want)
		}
	}
}

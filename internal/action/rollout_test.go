package action

import "testing"

func TestMaxUnavailable(t *testing.T) {
	for text, want := range map[string]int{
		"3": 3, "25%": 2, "50 %": 5, "1%": 1, "100%": 10, "0": 0, "0%": 0, "101%": 0, "-1": 0, "half": 0, "": 0,
	} {
		if got, err := (Pace{MaxUnavailable: text}).atOnce(10); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q of 10 is %d (%v), want %d", text, got, err, want)
		}
	}
}

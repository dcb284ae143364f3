package report

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden reports")

func TestGoldenReports(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/reports/*.json")
	if len(paths) == 0 {
		t.Fatal("there are no golden reports")
	}
	for _, path := range paths {
		var r Report
		if saved, err := os.ReadFile(path); err != nil {
			t.Fatal(err)
		} else if err := json.Unmarshal(saved, &r); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for extension, write := range map[string]func(io.Writer) error{
			".json": r.WriteJSON,
			".txt":  r.WriteText,
			".xml":  r.WriteJUnit,
			".prom": func(w io.Writer) error { return r.WriteMetrics(w, nil) },
		} {
			golden := strings.TrimSuffix(path, ".json") + extension
			var got bytes.Buffer
			if err := write(&got); err != nil {
				t.Fatal(err)
			}
			if *update {
				if err := os.WriteFile(golden, got.Bytes(), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(golden)
			if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", golden, err, diff)
			}
		}
	}
}

package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Seconds   float64     `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
	Warnings  string      `xml:"system-err,omitempty"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Code    string `xml:"type,attr,omitempty"`
	Details string `xml:",chardata"`
}

// WriteJUnit writes a test case for each host, and one more for a failure of the whole run.
func (r *Report) WriteJUnit(w io.Writer) error {
	class := strings.TrimSuffix("installer."+r.Command, ".")
	suite := junitSuite{
		Name: class, Seconds: r.Seconds, Timestamp: r.Started.Format("2006-01-02T15:04:05"),
		Warnings: strings.Join(r.Warnings, "\n"),
	}
	if r.Error != nil {
		suite.Errors++
		suite.Cases = append(suite.Cases, junitCase{Name: "run", Class: class, Seconds: "0", Error: r.Error.outcome()})
	}
	for _, host := range r.Hosts {
		test := host.testCase(class)
		if test.Failure != nil {
			suite.Failures++
		} else if test.Skipped != nil {
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	suite.Tests = len(suite.Cases)
	body, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, body)
	return err
}

func (h Host) testCase(class string) junitCase {
	var output strings.Builder
	total := 0.0
	for _, task := range h.Tasks {
		total += task.Seconds
		fmt.Fprintf(&output, "%s: %s\n", task.Status, task.Name)
	}
	for _, csr := range h.CSRs {
		fmt.Fprintf(&output, "%s: %s CSR %s: %s\n", csr.Decision, csr.Kind, csr.Name, csr.Reason)
	}
	test := junitCase{Name: h.Host, Class: class, Seconds: fmt.Sprintf("%.3f", total), Output: output.String()}
	if h.Failure != nil {
		test.Failure = h.Failure.outcome()
	} else if h.Status == Skipped {
		test.Skipped = &junitOutcome{Message: h.Summary}
	}
	return test
}

func (f *Failure) outcome() *junitOutcome {
	return &junitOutcome{Message: f.Message, Code: f.Code, Details: f.details()}
}

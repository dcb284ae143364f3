package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Plain returns a copy of v made of Go's usual types: map[string]any, []any, string and the other
// scalars. It opens what is Sealed.
func Plain(v any) (any, error) {
	var err error
	switch v := v.(type) {
	case Unsafe:
		return string(v), nil
	case Sealed:
		return v.Open()
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			if items[i], err = Plain(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case *Map:
		entries := make(map[string]any, v.Len())
		for key, item := range v.All() {
			if entries[keyText(key)], err = Plain(item); err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return v, nil
}

// FromGo turns any Go value into a value, the way encoding/json sees it. A struct's fields keep
// their order, and integers stay integers.
func FromGo(v any) (any, error) {
	switch v.(type) {
	case nil, bool, int, float64, string, Unsafe, Sealed, *Map:
		return v, nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return FromJSON(text)
}

// FromJSON parses JSON, keeping the order of keys.
func FromJSON(text []byte) (any, error) {
	// Unmarshal checks the syntax and bounds the nesting.
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decode(decoder)
}

func decode(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	if number, ok := token.(json.Number); ok {
		return Number(number), nil
	}
	opening, ok := token.(json.Delim)
	if !ok {
		return token, nil
	}
	items := []any{}
	for decoder.More() {
		item, err := decode(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	if opening == '{' {
		return NewMap(items...), nil
	}
	return items, nil
}

// Number returns a JSON number as an int or a float64. An integer too large for an int stays text,
// so that it keeps every digit.
func Number(n json.Number) any {
	if strings.ContainsAny(string(n), ".eE") {
		f, _ := n.Float64() // out of range is infinite, as in Python
		return f
	}
	if i, err := strconv.Atoi(string(n)); err == nil {
		return i
	}
	return string(n)
}

// keyText returns a Map's key as a JSON object has it.
func keyText(key any) string {
	switch key := key.(type) {
	case string:
		return key
	case nil:
		return "null"
	case float64:
		return floatText(key)
	}
	return fmt.Sprint(key)
}

func floatText(f float64) string {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case f == math.Trunc(f) && math.Abs(f) < 1e16:
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	text, _ := json.Marshal(f) // only the cases above can fail
	return string(text)
}

// MarshalJSON writes the entries in order. It does not open what is Sealed. JSON has no infinity
// or NaN, so those become strings.
func (m *Map) MarshalJSON() ([]byte, error) {
	var w jsonWriter
	w.leaves = json.NewEncoder(&w.text)
	w.leaves.SetEscapeHTML(false)
	w.write(m)
	return w.text.Bytes(), w.err
}

type jsonWriter struct {
	text   bytes.Buffer
	leaves *json.Encoder
	err    error
}

func (w *jsonWriter) write(v any) {
	switch v := v.(type) {
	case *Map:
		w.text.WriteByte('{')
		comma := ""
		for key, item := range v.All() {
			w.text.WriteString(comma)
			w.write(keyText(key))
			w.text.WriteByte(':')
			w.write(item)
			comma = ","
		}
		w.text.WriteByte('}')
	case []any:
		w.text.WriteByte('[')
		for i, item := range v {
			if i > 0 {
				w.text.WriteByte(',')
			}
			w.write(item)
		}
		w.text.WriteByte(']')
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			w.write(floatText(v))
		} else {
			w.text.WriteString(floatText(v))
		}
	default:
		if err := w.leaves.Encode(v); err != nil {
			w.err = err
			return
		}
		w.text.Truncate(w.text.Len() - 1) // Encode's newline
	}
}

package jinja

import (
	"math"
	"math/big"
)

// Go's math.Pow and math.Log can be off in the last digit, where Python prints the nearest float:
// the cube root of 27 would be 2.9999999999999996. So these work with many more bits, then round.
const workingBits = 256

func precise(f float64) *big.Float { return big.NewFloat(f).SetPrec(workingBits) }

func nearest(x *big.Float) float64 {
	f, _ := x.SetPrec(workingBits / 2).Float64() // the first rounding makes exact ties exact
	return f
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func power(base, exponent float64) float64 {
	estimate := math.Pow(base, exponent)
	if !isFinite(estimate) {
		fail("the power is not a finite real number")
	}
	if estimate == 0 || exponent == 0 || !isFinite(base) || !isFinite(exponent) {
		return estimate
	}
	logarithm := preciseLog(math.Abs(base))
	return math.Copysign(nearest(preciseExp(logarithm.Mul(logarithm, precise(exponent)))), estimate)
}

// preciseExp sums the series for a small fraction of x, and squares it back up.
func preciseExp(x *big.Float) *big.Float {
	const halvings, terms = 24, 18
	small := new(big.Float).SetMantExp(x, -halvings)
	sum, term := precise(1), precise(1)
	for n := 1.0; n <= terms; n++ {
		sum.Add(sum, term.Quo(term.Mul(term, small), precise(n)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// preciseLog refines math.Log by Newton's method.
func preciseLog(x float64) *big.Float {
	fraction, exponent := math.Frexp(x)
	if x == 1 {
		return precise(0)
	}
	y := precise(math.Log(fraction) + float64(exponent)*math.Ln2)
	for range 3 {
		ratio := precise(x)
		ratio.Quo(ratio, preciseExp(y))
		y.Add(y, ratio.Sub(ratio, precise(1)))
	}
	return y
}

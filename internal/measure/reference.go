package measure

import "github.com/kernmeter/kernmeter/internal/workload"

// withExpected gives a case the values from its reference. Where nothing is launched, the
// reference stays, and is built with the case.
func (m *Meter) withExpected(c workload.Case) (workload.Case, error) {
	if m.options.CompileOnly {
		return c, nil
	}
	return c.WithExpected(m.Info, m.runReference)
}

// runReference runs a case's reference as a test would: untimed, between guard bands, and
// on several poisons. Its outputs are read through their arrays' checks.
func (m *Meter) runReference(reference workload.Case) error {
	defer func(options Options) { m.options = options }(m.options)
	m.options = Options{VerifyOnly: true, Watch: m.options.Watch, Pool: m.options.Pool, trusted: true}
	_, err := m.Measure(reference, "")
	return err
}

package measure

import "github.com/kernmeter/kernmeter/internal/workload"

// runReference runs a case's reference as a test would: untimed, between guard bands, and
// on several poisons. Its outputs are read through their arrays' checks.
func (m *Meter) runReference(reference workload.Case) error {
	defer func(options Options) { m.options = options }(m.options)
	m.options = Options{VerifyOnly: true, Watch: m.options.Watch, trusted: true}
	_, err := m.Measure(reference, "")
	return err
}

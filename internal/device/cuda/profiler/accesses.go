package profiler

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device/cuda/sass"
)

// accessMetrics are those of CUPTI's SASS metrics that fill a [sass.Access]: what an instruction
// takes of shared and of global memory, and what it would take at best.
var accessMetrics = map[string]func(*sass.Access) *float64{
	"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared":       func(a *sass.Access) *float64 { return &a.Wavefronts.Taken },
	"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal": func(a *sass.Access) *float64 { return &a.Wavefronts.Needed },
	"smsp__sass_sectors_mem_global":                         func(a *sass.Access) *float64 { return &a.Sectors.Taken },
	"smsp__sass_sectors_mem_global_ideal":                   func(a *sass.Access) *float64 { return &a.Sectors.Needed },
}

// These follow cupti_sass_metrics.h.
type (
	metricConfig struct {
		id uint64
		_  uint8 // its granularity: 0 sums up the whole card
	}
	instructionData struct {
		paramsHeader
		cubin, _ uint32
		function *byte
		offset   uint32
		values   *metricValue
	}
	metricValue struct{ id, value uint64 }
)

// flushParams has a size that ends before its last field, as the header defines it.
type flushParams struct {
	paramsHeader
	context         uintptr
	records, values int
	data            *instructionData
}

func (p *flushParams) setSize(uintptr) { p.size = unsafe.Offsetof(p.data) }

// accessFields holds, for each card that has been configured, the field of each metric by its id.
// A card stays so, since CUPTI 13.0 refuses to configure it a second time.
var accessFields sync.Map

type fieldsByMetric = map[uint64]func(*sass.Access) *float64

func (c *Chip) configureAccesses(ordinal int) (fieldsByMetric, error) {
	if known, ok := accessFields.Load(ordinal); ok {
		fields, _ := known.(fieldsByMetric)
		return fields, nil
	}
	fields := fieldsByMetric{}
	var configs []metricConfig
	for name, field := range accessMetrics {
		metric := struct {
			paramsHeader
			chip, name *byte
			id         uint64
			_          [2]*byte
		}{chip: *cStrings(c.name), name: *cStrings(name)}
		if err := c.call("cuptiSassMetricsGetProperties", &metric); err != nil {
			return nil, err
		}
		fields[metric.id], configs = field, append(configs, metricConfig{id: metric.id})
	}
	if err := c.call("cuptiSassMetricsSetConfig", &struct {
		paramsHeader
		count   int
		configs *metricConfig
		ordinal uint32
	}{count: len(configs), configs: &configs[0], ordinal: uint32(ordinal)}); err != nil {
		return nil, err
	}
	accessFields.Store(ordinal, fields)
	return fields, nil
}

// CountAccesses has code added to each access of the kernels that run launches. It returns the
// counts by the [CUPTI.Checksum] of their cubin. The context must be current.
func (c *Chip) CountAccesses(ordinal int, context uintptr, run func()) (accesses map[uint64][]sass.Access, err error) {
	fields, err := c.configureAccesses(ordinal)
	if err != nil {
		return nil, err
	}
	if err := c.call("cuptiSassMetricsEnable", &struct {
		paramsHeader
		context      uintptr
		onlyLaunched bool
	}{context: context, onlyLaunched: true}); err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, c.call("cuptiSassMetricsDisable", &struct {
			paramsHeader
			context uintptr
			dropped int
		}{context: context}))
	}()
	run()
	return c.readAccesses(context, fields)
}

func (c *Chip) readAccesses(context uintptr, fields fieldsByMetric) (map[uint64][]sass.Access, error) {
	size := struct {
		paramsHeader
		context         uintptr
		records, values int
	}{context: context}
	if err := c.call("cuptiSassMetricsGetDataProperties", &size); err != nil || size.records*size.values == 0 {
		return nil, err
	}
	records, values := make([]instructionData, size.records), make([]metricValue, size.records*size.values)
	for i := range records {
		records[i].size, records[i].values = unsafe.Sizeof(records[i]), &values[i*size.values]
	}
	if err := c.call("cuptiSassMetricsFlushData", &flushParams{context: context, records: size.records, values: size.values, data: &records[0]}); err != nil {
		return nil, err
	}
	accesses := map[uint64][]sass.Access{}
	for _, record := range records {
		access := sass.Access{Function: unix.BytePtrToString(record.function), Offset: uint64(record.offset)}
		for _, v := range unsafe.Slice(record.values, size.values) {
			if field := fields[v.id]; field != nil {
				*field(&access) += float64(v.value)
			}
		}
		accesses[uint64(record.cubin)] = append(accesses[uint64(record.cubin)], access)
	}
	return accesses, nil
}

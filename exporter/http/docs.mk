METRIC_DOCS := $(BUILD)/scripts/generate-metric-docs

$(METRIC_DOCS): $(METRIC_DOCS).o $(BUILD)/collectors/metrics.o
	$(LINK) $^ -o $@

.PHONY: print-metric-docs
print-metric-docs: $(METRIC_DOCS)
	@$<

docs:: $(METRIC_DOCS)
	$< >docs/metrics.md

-include $(METRIC_DOCS).d

.PHONY: docs
docs:: $(PROGRAM)
	scripts/generate-option-docs $(PROGRAM)

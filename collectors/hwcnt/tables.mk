HWCNT_TABLES := $(addprefix collectors/hwcnt/tables/,layouts.tsv derived.tsv gpus.tsv)
GENERATED += $(BUILD)/generated/hwcnt_tables.inc

$(BUILD)/generated/hwcnt_tables.inc: collectors/hwcnt/tables.awk $(HWCNT_TABLES)
	@mkdir -p $(@D)
	$(AWK) -f collectors/hwcnt/tables.awk $(HWCNT_TABLES) >$@

# Before gcc 12, -O2 alone does not vectorise the sums. Unrolling trims their loops.
$(BUILD)/collectors/hwcnt/sums.o: private COMPILE += -ftree-vectorize -funroll-loops

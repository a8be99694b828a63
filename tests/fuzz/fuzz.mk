# The fuzz targets. docs/development.md describes them.

FUZZ_CC ?= clang
FUZZ_SANITIZE := fuzzer-no-link,address,undefined
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SOURCES := $(sort $(wildcard tests/fuzz/fuzz_*.c))
FUZZ_NAMES := $(or $(T),$(FUZZ_SOURCES:tests/fuzz/fuzz_%.c=%))
FUZZ_PROGRAMS := $(FUZZ_SOURCES:%.c=$(BUILD)/%)
FUZZ_SUPPORT := $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/tests/fuzz/replaying.o
SEED_MAKER := tests/fuzz/make_seeds

.PHONY: fuzz-programs fuzz fuzz-check

$(BUILD)/tests/fuzz/support.a: $(FUZZ_SUPPORT) $(BUILD)/tests/unit/support/invariants.o
	rm -f $@ && $(AR) qcs $@ $^

$(FUZZ_PROGRAMS): %: %.o $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/tests/fuzz/support.a $(BUILD)/program.a
	$(LINK) -fsanitize=fuzzer -Wl,--wrap=clock_gettime $^ $(LIBS) -o $@

$(BUILD)/$(SEED_MAKER): %: %.o $(BUILD)/tests/support.a $(BUILD)/program.a
	$(LINK) $^ $$($(PKG_CONFIG) --libs cmocka) $(LIBS) -o $@

fuzz-programs:
	@scripts/install-dependencies build test fuzz
	@$(MAKE) -s BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) \
		CFLAGS='$(call sanitizer_flags,$(FUZZ_SANITIZE))' \
		$(FUZZ_BUILD)/$(SEED_MAKER) $(FUZZ_NAMES:%=$(FUZZ_BUILD)/tests/fuzz/fuzz_%)

fuzz: fuzz-programs
	@tests/fuzz/run $(FUZZ_BUILD) $(or $(SECONDS),600) $(FUZZ_NAMES)

fuzz-check: fuzz-programs
	@tests/fuzz/run $(FUZZ_BUILD) seeded $(FUZZ_NAMES)

-include $(FUZZ_PROGRAMS:=.d) $(FUZZ_SUPPORT:.o=.d) $(BUILD)/$(SEED_MAKER).d

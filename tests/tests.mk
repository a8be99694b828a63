# The test, lint and run targets. docs/development.md describes them.

# Debian's own interpreter, because pytest comes from Debian's packages.
PYTHON ?= /usr/bin/python3
PYTEST = BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest
SANITIZE ?= address,undefined

UNIT_SOURCES := $(sort $(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard tests/unit/support/*.c)))
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_NAMES := $(if $(T),$(addprefix test_,$(patsubst test_%,%,$(T))),$(notdir $(UNIT_PROGRAMS)))
THREADED_NAMES := $(if $(SANITIZE),$(filter test_snapshot test_threads,$(UNIT_NAMES)))
SANITIZED_BUILD := $(BUILD)$(if $(SANITIZE),/sanitize)
SANITIZED_TESTS := $(UNIT_NAMES:%=$(SANITIZED_BUILD)/tests/unit/%)
THREADED_TESTS := $(THREADED_NAMES:%=$(BUILD)/tsan/tests/unit/%)
sanitizer_flags = -O1 -g -fno-omit-frame-pointer -fsanitize=$(1) -fno-sanitize-recover=all

.PHONY: unit-programs unit e2e check test test-long soak bench lint run

# cmocka 2 deprecates assertions whose successors cmocka 1 lacks.
$(BUILD)/tests/unit/%.o: private WARNINGS += -Wno-deprecated-declarations

# Tests link with archives, so that each takes only the objects that it uses.
$(BUILD)/program.a: $(OBJECTS)
$(BUILD)/tests/support.a: $(UNIT_SUPPORT)
$(BUILD)/program.a $(BUILD)/tests/support.a:
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

$(UNIT_PROGRAMS): %: %.o $(BUILD)/tests/support.a $(BUILD)/program.a
	$(LINK) $^ $$($(PKG_CONFIG) --libs cmocka) $(LIBS) -o $@

unit-programs:
	$(if $(SANITIZED_TESTS),@$(MAKE) -s BUILD=$(SANITIZED_BUILD) \
		$(if $(SANITIZE),CFLAGS='$(call sanitizer_flags,$(SANITIZE))') $(SANITIZED_TESTS))
	$(if $(THREADED_TESTS),@$(MAKE) -s BUILD=$(BUILD)/tsan \
		CFLAGS='$(call sanitizer_flags,thread)' $(THREADED_TESTS))

unit: unit-programs
	@scripts/run-unit-tests $(SANITIZED_TESTS) $(THREADED_TESTS)

e2e:
	@$(PYTEST) $(if $(T),'$(T)',tests/e2e -m 'not long') $(PYTEST_ARGS)

check: $(PROGRAM) unit
	@$(PYTEST) tests/e2e -n auto -m 'not (board or download or long)'

test test-long:
	@BUILD=$(BUILD) PYTHON=$(PYTHON) scripts/run-tests $(if $(filter test-long,$@),--long)

$(BUILD)/tests/bench/decode: %: %.o $(BUILD)/tests/support.a $(BUILD)/program.a
	$(LINK) $^ $$($(PKG_CONFIG) --libs cmocka) $(LIBS) -o $@

bench:
	@scripts/install-dependencies build test bench
	@$(PYTEST) -q -o python_files='bench_*.py' $(if $(T),'$(T)',tests/bench) $(PYTEST_ARGS)

soak:
	@$(PYTEST) tests/e2e/test_soak.py -m long -rP

lint: export TIDY_FLAGS = -std=c11 $(filter-out -Werror,$(WARNINGS)) $(PROJECT_CPPFLAGS)
lint: $(GENERATED)
	@BUILD=$(BUILD) scripts/lint $(FILES)

# A second make, because this one looked for the optional libraries before they were installed.
run:
	@scripts/install-dependencies build
	@$(MAKE) -s -j "$$(nproc)" all
	@exec scripts/serve $(PROGRAM) $(ARGS)

-include $(UNIT_PROGRAMS:=.d) $(UNIT_SUPPORT:.o=.d)

# Turns layouts.tsv, derived.tsv and gpus.tsv, given in that order, into the arrays that models.c
# includes. Each string and each distinct row is stored once and referred to by a 16-bit number.

BEGIN {
    FS = "\t"
    text("")
}

function fail(message) {
    printf "%s:%d: %s\n", FILENAME, FNR, message | "cat >&2"
    failed = 1
    exit 1
}

function field(name) {
    if (!(name in column))
        fail("no column " name)
    return $column[name]
}

# The offset of a string in the pool. "-" is the empty string.
function text(string) {
    if (string == "-")
        string = ""
    if (!(string in offset)) {
        if (pool_size > 65535)
            fail("the strings no longer fit 16-bit offsets")
        offset[string] = pool_size + 0
        pool_size += length(string) + 1
        append("strings", "\"" string "\\0\"")
    }
    return offset[string]
}

function append(array, line) {
    lines[array, size[array]++] = line
}

# Adds a row to the present layout. A layout's rows must be adjacent.
function add_row(kind, row,    layout) {
    layout = field("layout")
    if (!((kind, layout) in first))
        first[kind, layout] = size["members"] + 0
    if (first[kind, layout] + count[kind, layout]++ != size["members"] + 0)
        fail("the rows of " layout " are not together")
    if (!((kind, row) in row_number)) {
        row_number[kind, row] = size[kind] + 0
        append(kind, "{" row "},")
    }
    append("members", row_number[kind, row] ",")
}

function require_new(name) {
    if (name != "-" && seen[field("layout"), name]++)
        fail(name " appears twice in " field("layout"))
}

# "cores>10 and rt: A; cores>=7: B; else: C" becomes one row for each clause.
function add_names(rule,    clauses, total, i, parts, cores) {
    total = split(rule == "-" ? "else: " field("name") : rule, clauses, "; ")
    for (i = 1; i <= total; i++) {
        split(clauses[i], parts, ": ")
        if (parts[1] !~ (i < total ? "^cores>=?[0-9]+( and rt)?$" : "^else$"))
            fail("cannot read the name rule " rule)
        cores = parts[1]
        gsub(/[^0-9]/, "", cores)
        cores += (parts[1] ~ />[0-9]/)
        append("names", "{" text(parts[2]) ", " cores ", " (parts[1] ~ / rt$/) "},")
    }
}

function emit(declaration, array,    i) {
    print "static const " declaration " " array "[] = {"
    for (i = 0; i < size[array]; i++)
        print "    " lines[array, i]
    print "};"
}

FNR == 1 {
    table++
    columns = NF
    split("", column)
    for (i = 1; i <= NF; i++)
        column[$i] = i
    next
}

NF != columns || /["\\]/ {
    fail("expected " columns " columns, with no quote or backslash")
}

table == 1 {
    if (field("index") + 0 < 4 || field("index") + 0 > 127)
        fail("a counter's index is from 4 to 127")
    require_new(field("hw_name"))
    require_new(field("identity"))
    add_row("counters", text(field("hw_name")) ", " text(field("identity")) ", " \
        text(field("unit")) ", " field("scale") ", HWCNT_" toupper(field("block")) ", " \
        field("index"))
}

table == 2 {
    require_new(field("identity"))
    add_row("formulas", text(field("identity")) ", " text(field("unit")) ", " \
        text(field("formula")))
}

table == 3 {
    layout = field("layout")
    if (!(("counters", layout) in first) || !(("formulas", layout) in first))
        fail("no counters or no formulas for " layout)
    append("models", "{" field("product_id") ", " field("id_mask") ", " \
        text(field("architecture")) ", " text(layout) ", " (size["names"] + 0) ", " \
        first["counters", layout] ", " count["counters", layout] ", " \
        first["formulas", layout] ", " count["formulas", layout] ", " \
        (field("block_order") == "v4") "},")
    add_names(field("name_rule"))
}

END {
    if (failed)
        exit 1
    print "/* Generated from collectors/hwcnt/tables by tables.awk. */"
    emit("char", "strings")
    emit("struct counter_row", "counters")
    emit("struct formula_row", "formulas")
    emit("uint16_t", "members")
    emit("struct name_row", "names")
    emit("struct gpu_model", "models")
}

#include "binary/dwarf/entry.h"

#include "base/bounds.h"
#include "base/containers/hash.h"
#include "base/text.h"
#include "binary/elf/demangle.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>

enum {
    MOST_REFERENCES = 8,
    MOST_SCOPES = 32,
    LONGEST_PART = LIMIT_NAME_BYTES / 2 / (MOST_SCOPES + 1),
};

uint64_t entry_number(Dwarf_Die *entry, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, attribute, &found), &value) == 0 ? value : otherwise;
}

const char *entry_text(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr(entry, attribute, &found));
}

Dwarf_Die entry_declaration(Dwarf_Die entry)
{
    for (int step = 0; step < MOST_REFERENCES; step++) {
        Dwarf_Attribute link;
        Dwarf_Die next;
        if ((!dwarf_attr(&entry, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&entry, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
        entry = next;
    }
    return entry;
}

const char *entry_mangled_name(Dwarf_Die *entry)
{
    Dwarf_Attribute found;
    const char *name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &found));
    if (!name)
        name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &found));
    /* In C the attribute holds assembler names, such as glibc's "__GI_strlen". */
    return name && (text_starts_with(name, "_Z") || text_starts_with(name, "_R")) ? name : NULL;
}

/* Moves `scope` to the child of it that is `entry` or holds it. Entries have no links upwards. */
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *entry)
{
    Dwarf_Die child, next;
    if (dwarf_child(scope, &child) != 0)
        return false;
    while (dwarf_siblingof(&child, &next) == 0 && (char *)next.addr <= (char *)entry->addr)
        child = next;
    *scope = child;
    return true;
}

/* Appends one scope in the demangler's words, so that the names of both sources look alike. */
static void add_scope(struct buffer *out, Dwarf_Die *scope, size_t start, Dwarf_Die *function)
{
    int tag = dwarf_tag(scope);
    if (tag == DW_TAG_lexical_block)
        return;
    const char *mangled = tag == DW_TAG_subprogram ? entry_mangled_name(scope) : NULL;
    const char *name = dwarf_diename(scope);
    if (mangled && strlen(mangled) < LONGEST_PART) {
        out->size = start;
        demangle_function(out, mangled);
    } else if (name) {
        buffer_printf(out, "%.*s", LONGEST_PART, name);
    } else if (tag == DW_TAG_namespace) {
        buffer_add_text(out, "(anonymous namespace)");
    } else {
        uint64_t line =
            entry_number(scope, DW_AT_decl_line, entry_number(function, DW_AT_decl_line, 0));
        uint64_t column =
            entry_number(scope, DW_AT_decl_column, entry_number(function, DW_AT_decl_column, 0));
        const char *member = dwarf_diename(function);
        bool is_lambda = member && text_starts_with(member, "operator()");
        buffer_printf(out, "{%s at line %" PRIu64, is_lambda ? "lambda" : "unnamed type", line);
        /* One line may hold several. */
        if (column != 0)
            buffer_printf(out, ":%" PRIu64, column);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "::");
}

static bool has_scoped_names(Dwarf_Die *unit)
{
    switch (dwarf_srclang(unit)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case DW_LANG_Go:
        return false;
    default:
        return true;
    }
}

/* Rust's older mangling does not number the closures of a function, but its DWARF does. */
static void number_closure(struct buffer *out, const char *name)
{
    if (!name || name[0] != '{' || !text_ends_with(buffer_text(out), RUST_CLOSURE))
        return;
    out->size -= strlen(RUST_CLOSURE);
    buffer_printf(out, "%.*s}", (int)MIN(strcspn(name, "}"), LONGEST_PART), name);
}

/* Nor does it hold the type arguments of an instance. */
static void add_type_arguments(struct buffer *out, const char *mangled, const char *name)
{
    const char *arguments = name ? strchr(name, '<') : NULL;
    if (!arguments || demangle_unhashed_length(mangled) == 0 ||
        text_ends_with(buffer_text(out), ">"))
        return;
    if (strlen(arguments) <= LONGEST_PART)
        buffer_add_text(out, arguments);
    else
        buffer_printf(out, "<#%" PRIx32 ">", (uint32_t)hash_bytes(arguments, strlen(arguments)));
}

void entry_add_name(struct buffer *out, Dwarf_Die *entry)
{
    const char *mangled = entry_mangled_name(entry);
    const char *name = dwarf_diename(entry);
    if (mangled) {
        demangle_function(out, mangled);
        number_closure(out, name);
        add_type_arguments(out, mangled, name);
    }
    if (mangled || !name)
        return;
    size_t start = out->size;
    Dwarf_Die declaration = entry_declaration(*entry);
    Dwarf_Die scope;
    if (dwarf_diecu(&declaration, &scope, NULL, NULL) && has_scoped_names(&scope))
        for (int depth = 0; depth < MOST_SCOPES && step_towards(&scope, &declaration) &&
                            scope.addr != declaration.addr;
             depth++)
            add_scope(out, &scope, start, &declaration);
    buffer_printf(out, "%.*s", LONGEST_PART * 4, name);
    out->size = MIN(out->size, start + LIMIT_NAME_BYTES / 2);
}

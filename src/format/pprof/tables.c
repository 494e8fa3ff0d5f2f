#include "format/pprof/tables.h"

#include "base/units.h"
#include "binary/elf/demangle.h"
#include "format/reading.h"

enum wire_type {
    WIRE_INTEGER = 0,
    WIRE_64_BITS = 1,
    WIRE_DELIMITED = 2,
    WIRE_32_BITS = 5,
};

bool pprof_next_field(struct cursor *message, struct pprof_field *field)
{
    if (message->left == 0)
        return false;
    uint64_t tag = cursor_uleb(message);
    enum wire_type type = (enum wire_type)(tag & 7);
    *field = (struct pprof_field){.number = tag >> 3, .is_delimited = type == WIRE_DELIMITED};
    if (type == WIRE_INTEGER)
        field->value = cursor_uleb(message);
    else if (type == WIRE_DELIMITED)
        field->bytes = cursor_slice(message, cursor_uleb(message));
    else if (type == WIRE_64_BITS || type == WIRE_32_BITS)
        cursor_take(message, type == WIRE_64_BITS ? sizeof(uint64_t) : sizeof(uint32_t));
    else
        cursor_fail(message);
    return !message->failed;
}

#ifdef HAVE_PROTOBUF

bool pprof_fail_damaged(struct error *error, const char *how)
{
    return FAIL(error, "the pprof profile is damaged: %s; fetch or copy it again", how);
}

static size_t bytes_held(const struct pprof_tables *tables)
{
    return tables->storage.bytes + tables->strings.count * sizeof(char *);
}

static void *allocate(void *context, size_t size)
{
    struct pprof_tables *tables = context;
    bool fits = bytes_held(tables) + size <= LIMIT_PPROF_TABLE_BYTES;
    return fits ? arena_alloc(&tables->storage, size) : NULL;
}

static void leave_to_arena(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static const void *unpack(struct pprof_tables *tables, const ProtobufCMessageDescriptor *type,
                          struct cursor bytes)
{
    ProtobufCAllocator allocator = {allocate, leave_to_arena, tables};
    return protobuf_c_message_unpack(type, &allocator, bytes.left, bytes.at);
}

static void table_add(struct pprof_table *table, uint64_t id, const void *message)
{
    VEC_PUSH(&table->messages, message);
    VEC_PUSH(&table->emitted, 0);
    map_put(&table->positions, id, 0, (uint32_t)table->messages.count);
}

/* False if the entry cannot be unpacked. */
static bool load_entry(struct pprof_tables *tables, struct pprof_field field)
{
    if (field.number == PPROF_STRING) {
        const char *text = arena_copy(&tables->storage, field.bytes.at, field.bytes.left);
        VEC_PUSH(&tables->strings, text);
    } else if (field.number == PPROF_SAMPLE_TYPE || field.number == PPROF_PERIOD_TYPE) {
        const Pprof__ValueType *type = unpack(tables, &pprof__value_type__descriptor, field.bytes);
        if (field.number == PPROF_PERIOD_TYPE)
            tables->period_type = type;
        else
            VEC_PUSH(&tables->sample_types, type);
        return type != NULL;
    } else if (field.number == PPROF_MAPPING) {
        const Pprof__Mapping *mapping = unpack(tables, &pprof__mapping__descriptor, field.bytes);
        table_add(&tables->mappings, mapping ? mapping->id : 0, mapping);
        return mapping != NULL;
    } else if (field.number == PPROF_LOCATION) {
        const Pprof__Location *location = unpack(tables, &pprof__location__descriptor, field.bytes);
        table_add(&tables->locations, location ? location->id : 0, location);
        return location != NULL;
    } else if (field.number == PPROF_FUNCTION) {
        const Pprof__Function *function = unpack(tables, &pprof__function__descriptor, field.bytes);
        table_add(&tables->functions, function ? function->id : 0, function);
        return function != NULL;
    }
    return true;
}

static bool has_twins(const struct pprof_table *table)
{
    return table->positions.count < table->messages.count;
}

bool pprof_tables_load(struct pprof_tables *tables, struct cursor profile, struct error *error)
{
    for (struct pprof_field field; pprof_next_field(&profile, &field);) {
        if (!field.is_delimited && field.number < PPROF_FIELD_END)
            tables->numbers[field.number] = field.value;
        if (!field.is_delimited)
            continue;
        if (field.number == PPROF_STRING && !reading_check_name(field.bytes.left, error))
            return false;
        bool loaded = load_entry(tables, field);
        if (bytes_held(tables) + MIB > LIMIT_PPROF_TABLE_BYTES)
            return FAIL(error, "the profile's tables are over the limit of %s; profile less",
                        units_bytes(LIMIT_PPROF_TABLE_BYTES).text);
        if (!loaded)
            return pprof_fail_damaged(error, "an entry of a table is malformed");
    }
    if (profile.failed)
        return pprof_fail_damaged(error, "it is cut short or malformed");
    if (tables->strings.count == 0)
        return pprof_fail_damaged(error, "it has no table of strings");
    if (has_twins(&tables->mappings) || has_twins(&tables->locations) ||
        has_twins(&tables->functions))
        return pprof_fail_damaged(error, "two entries of a table have one id, as in joined files");
    return reading_check_events(tables->sample_types.count, error);
}

const char *pprof_string(const struct pprof_tables *tables, int64_t index)
{
    return (uint64_t)index < tables->strings.count ? tables->strings.items[index] : "";
}

static bool is_string(const struct pprof_tables *tables, int64_t index)
{
    return (uint64_t)index < tables->strings.count;
}

/* Unknown unless it is hexadecimal, which the ids of Go's own linker are not. */
static struct build_id parse_build_id(struct span text)
{
    struct build_id id = {0};
    for (uint64_t byte; text.size > 0; text = span_after(text, 2)) {
        if (text.size < 2 || id.size == LIMIT_BUILD_ID_BYTES ||
            !span_to_hex((struct span){text.at, 2}, &byte))
            return (struct build_id){0};
        id.bytes[id.size++] = (uint8_t)byte;
    }
    return id;
}

/* Where a location lies. */
struct site {
    module_id module;
    uint64_t address;
    uint32_t flags;
};

static struct site find_site(struct pprof_tables *tables, const Pprof__Location *location)
{
    struct site site = {.address = location->address};
    uint32_t position = map_get(&tables->mappings.positions, location->mapping_id, 0);
    const Pprof__Mapping *mapping = position ? tables->mappings.messages.items[position - 1] : NULL;
    const char *path = mapping ? pprof_string(tables, mapping->filename) : "";
    path = position == 1 && tables->binary ? tables->binary : path;
    if (!mapping || !*path)
        return site;
    struct module_record module = {.kind = reading_module_kind(span_of(path)), .path = path};
    site.flags = reading_module_flags(module.kind);
    bool spans_all = mapping->memory_start == 0 && mapping->memory_limit == UINT64_MAX;
    if (module.kind == MODULE_FILE && mapping->memory_limit > mapping->memory_start && !spans_all) {
        module.flags = MODULE_USES_OFFSETS;
        if (site.address >= mapping->memory_start)
            site.address += mapping->file_offset - mapping->memory_start;
    }
    uint32_t *emitted = &tables->mappings.emitted.items[position - 1];
    if (*emitted == 0) {
        module.build_id = parse_build_id(span_of(pprof_string(tables, mapping->build_id)));
        *emitted = emit_module(tables->emitter, module);
    }
    site.module = *emitted;
    return site;
}

/* By pprof's convention, a name that equals the linker's has not been demangled yet. */
const char *pprof_function_name(const struct pprof_tables *tables, const Pprof__Function *function,
                                struct arena *scratch)
{
    const char *name = pprof_string(tables, function->name);
    const char *linked = pprof_string(tables, function->system_name);
    if (*name && (strcmp(name, linked) != 0 || name[0] != '_'))
        return name;
    struct buffer shown = {0};
    demangle(&shown, *linked ? linked : "[unknown]");
    name = arena_copy(scratch, shown.bytes, MIN(shown.size, (size_t)LIMIT_NAME_BYTES));
    buffer_free(&shown);
    return name;
}

static const Pprof__Function *function_at(const struct pprof_tables *tables,
                                          const Pprof__Line *line)
{
    static const Pprof__Function nameless = PPROF__FUNCTION__INIT;
    uint32_t position = map_get(&tables->functions.positions, line->function_id, 0);
    if (position == 0)
        return line->function_id == 0 ? &nameless : NULL;
    return tables->functions.messages.items[position - 1];
}

static void note_namesakes(struct pprof_tables *tables)
{
    struct map seen = {0};
    tables->has_labels = true;
    VEC_EACH (message, &tables->locations.messages) {
        const Pprof__Location *location = *message;
        uint32_t mapping = (uint32_t)location->mapping_id;
        for (size_t i = 0; i < location->n_line; i++) {
            const Pprof__Function *function = function_at(tables, location->line[i]);
            if (!function || map_get(&seen, function->id, mapping))
                continue;
            map_put(&seen, function->id, mapping, 1);
            struct arena scratch = {0};
            struct listed_function listed = {pprof_function_name(tables, function, &scratch),
                                             pprof_string(tables, function->filename), mapping};
            file_labels_note(&tables->labels, listed);
            arena_free(&scratch);
        }
    }
    map_free(&seen);
}

static bool fill_frame(struct pprof_tables *tables, const Pprof__Location *location,
                       const Pprof__Line *line, struct frame *frame, struct arena *scratch)
{
    const Pprof__Function *function = function_at(tables, line);
    *frame = (struct frame){0};
    if (!function)
        return false;
    if (!tables->has_labels)
        note_namesakes(tables);
    frame->file = pprof_string(tables, function->filename);
    struct listed_function listed = {pprof_function_name(tables, function, scratch), frame->file,
                                     (uint32_t)location->mapping_id};
    const char *name = file_labels_name(&tables->labels, listed);
    frame->name = name == listed.name ? name : arena_strdup(scratch, name);
    frame->line = line->line > 0 && line->line <= UINT32_MAX ? (uint32_t)line->line : 0;
    frame->flags = reading_name_flags(span_of(frame->name));
    return is_string(tables, function->name);
}

static location_id define_location(struct pprof_tables *tables, size_t index, struct error *error)
{
    const Pprof__Location *location = tables->locations.messages.items[index];
    struct site site = find_site(tables, location);
    if (location->n_line == 0)
        return site.module ? emit_address(tables->emitter, site.module, site.address)
                           : reading_stray_address(tables->emitter, site.address);
    if (location->n_line > LIMIT_INLINE_DEPTH) {
        error_set(error, ERROR_FAILURE,
                  "an address has more inlined frames than the limit of %d; "
                  "check what wrote the file",
                  LIMIT_INLINE_DEPTH);
        return 0;
    }
    /* A location that is dropped whole is asked for only as a root, where it stays whole. */
    size_t dropped = index < tables->dropped_lines.count ? tables->dropped_lines.items[index] : 0;
    struct frame frames[LIMIT_INLINE_DEPTH];
    struct frame_list list = {frames, (uint32_t)(location->n_line - dropped % location->n_line)};
    struct arena scratch = {0};
    bool is_whole = true;
    for (uint32_t i = 0; i < list.count; i++) {
        is_whole &= fill_frame(tables, location, location->line[location->n_line - 1 - i],
                               &frames[i], &scratch);
        frames[i].flags |= site.flags | (i > 0 ? FRAME_INLINED : 0);
    }
    location_id id = is_whole ? emit_named(tables->emitter, site.module, site.address, list) : 0;
    if (!is_whole)
        pprof_fail_damaged(error, "a function or its name is missing");
    arena_free(&scratch);
    return id;
}

location_id pprof_location(struct pprof_tables *tables, uint64_t id, struct error *error)
{
    uint32_t position = map_get(&tables->locations.positions, id, 0);
    if (position == 0) {
        pprof_fail_damaged(error, "a sample refers to a location that is missing");
        return 0;
    }
    uint32_t *emitted = &tables->locations.emitted.items[position - 1];
    if (*emitted == 0)
        *emitted = define_location(tables, position - 1, error);
    return *emitted;
}

static void table_free(struct pprof_table *table)
{
    map_free(&table->positions);
    VEC_FREE(&table->messages);
    VEC_FREE(&table->emitted);
}

void pprof_tables_free(struct pprof_tables *tables)
{
    VEC_FREE(&tables->strings);
    VEC_FREE(&tables->sample_types);
    VEC_FREE(&tables->dropped_lines);
    table_free(&tables->mappings);
    table_free(&tables->locations);
    table_free(&tables->functions);
    file_labels_free(&tables->labels);
    arena_free(&tables->storage);
}

#endif

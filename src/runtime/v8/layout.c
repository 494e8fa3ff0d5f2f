#include "runtime/v8/layout.h"

#include "base/text.h"

#define VERSION_PREFIX "_ZN2v88internal7Version"
#define OPCODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* In the order of the fields of struct v8_offsets. */
static const struct v8_offsets KNOWN[] = {
    {10, 2, 24, 16, 32, 32, 54, 128, 16, 24, 48, 40, 3, 11, 2, false, false}, /* node 18 */
    {11, 3, 24, 16, 32, 32, 54, 16, 16, 24, 48, 56, 3, 11, 2, false, false},  /* node 20 */
    {12, 4, 32, 16, 32, 24, 64, 32, 8, 16, 48, 52, 3, 10, 2, false, false},   /* node 22 */
    {14, 6, 32, 24, 40, 24, 64, 32, 8, 16, 52, 56, 4, 11, 3, true, true},     /* node 26 */
};

static const char *const TYPE_SYMBOLS[V8_TYPE_COUNT] = {
    [V8_BYTECODE] = "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE",
    [V8_BYTES] = "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE",
    [V8_TRUSTED_BYTES] = "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE",
    [V8_CODE] = "v8dbg_type_Code__CODE_TYPE",
    [V8_INSTRUCTIONS] = "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
    [V8_INTERPRETER_DATA] = "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE",
    [V8_SCOPE] = "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
    [V8_SCRIPT] = "v8dbg_type_Script__SCRIPT_TYPE",
    [V8_SHARED] = "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
};

const struct v8_offsets *v8_known_offsets(size_t index)
{
    return index < COUNT_OF(KNOWN) ? &KNOWN[index] : NULL;
}

/* From the file, since the process may not have mapped its data yet. */
static uint32_t value_of(struct module *module, const struct symbol *symbol)
{
    uint32_t value = 0;
    loaded_file_read(module->file, symbol->address, &value, sizeof value);
    return value;
}

static void widen(uint64_t *start, uint64_t *end, const struct symbol *symbol)
{
    *start = *start ? MIN(*start, symbol->address) : symbol->address;
    *end = MAX(*end, symbol->address + symbol->size);
}

static void note_builtin(struct v8_layout *layout, const struct symbol *symbol)
{
    widen(&layout->builtins_start, &layout->builtins_end, symbol);
    if (text_starts_with(symbol->name, "Builtins_InterpreterEntryTrampoline"))
        widen(&layout->interpreter_start, &layout->interpreter_end, symbol);
}

static void note_constant(struct module *module, struct v8_layout *layout,
                          const struct symbol *symbol)
{
    for (size_t type = 0; type < V8_TYPE_COUNT; type++)
        if (text_equal(symbol->name, TYPE_SYMBOLS[type]))
            layout->types[type] = (uint16_t)value_of(module, symbol);
    if (text_equal(symbol->name, "v8dbg_frametype_WasmFrame"))
        layout->wasm_marker = (uint64_t)value_of(module, symbol) << 1;
}

static void note_opcodes(struct module *module, struct v8_layout *layout,
                         const struct symbol *symbol)
{
    size_t count = symbol->size / V8_OPERAND_SCALES;
    for (size_t scale = 0; scale < V8_OPERAND_SCALES && count <= V8_MOST_OPCODES; scale++)
        loaded_file_read(module->file, symbol->address + scale * count, layout->opcode_sizes[scale],
                         count);
}

bool v8_layout_needs_symbol(const struct symbol *symbol)
{
    const char *name = symbol->name;
    return text_starts_with(name, "Builtins_") || text_starts_with(name, "v8dbg_") ||
           text_starts_with(name, VERSION_PREFIX) || text_equal(name, OPCODE_SIZES);
}

bool v8_layout_read(struct module *module, const struct symbol_table *table,
                    struct v8_layout *layout)
{
    *layout = (struct v8_layout){0};
    uint32_t pointer_size = 0;
    VEC_EACH (symbol, &table->symbols) {
        const char *name = symbol->name;
        if (text_starts_with(name, "Builtins_"))
            note_builtin(layout, symbol);
        else if (text_equal(name, "v8dbg_TaggedSize"))
            pointer_size = value_of(module, symbol);
        else if (text_starts_with(name, "v8dbg_"))
            note_constant(module, layout, symbol);
        else if (text_equal(name, VERSION_PREFIX "6major_E"))
            layout->at.major = (uint8_t)value_of(module, symbol);
        else if (text_equal(name, VERSION_PREFIX "6minor_E"))
            layout->at.minor = (uint8_t)value_of(module, symbol);
        else if (text_equal(name, OPCODE_SIZES))
            note_opcodes(module, layout, symbol);
    }
    uint16_t *types = layout->types;
    if (!types[V8_TRUSTED_BYTES])
        types[V8_TRUSTED_BYTES] = types[V8_BYTES];
    if (!types[V8_INSTRUCTIONS])
        types[V8_INSTRUCTIONS] = types[V8_CODE];
    if (module->file->arch != &arch_x86_64 || pointer_size != sizeof(uint64_t) || !types[V8_SHARED])
        return false;
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (KNOWN[i].major == layout->at.major && KNOWN[i].minor == layout->at.minor) {
            layout->at = KNOWN[i];
            return true;
        }
    }
    return false;
}

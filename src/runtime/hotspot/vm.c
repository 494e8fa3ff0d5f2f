#include "runtime/hotspot/vm.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    MOST_ROWS = 4096,
    MOST_ROW_BYTES = 128,
    NAME_BYTES = 64,
    COUNTER_BYTES = 64 * 1024,
};

static const char *const EXPORTS[EXPORT_COUNT] = {
    [EXPORT_FIELDS] = "gHotSpotVMStructs",
    [EXPORT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [EXPORT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
    [EXPORT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [EXPORT_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [EXPORT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [EXPORT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [EXPORT_TYPES] = "gHotSpotVMTypes",
    [EXPORT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [EXPORT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [EXPORT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
    [EXPORT_STUB_LIST] = "_ZN12StubCodeDesc5_listE",
};

/* The names that a fact has had. Of those that one version has, the first counts. */
static const char *const FACTS[FACT_COUNT][2] = {
    [VM_VERSION] = {"Abstract_VM_Version::_vm_major_version"},
    [VM_HEAPS] = {"CodeCache::_heaps"},
    [VM_INTERPRETER] = {"AbstractInterpreter::_code"},
    [VM_CALL_STUB_RETURN] = {"StubRoutines::_call_stub_return_address"},
    [ARRAY_LENGTH] = {"GrowableArrayBase::_len", "GenericGrowableArray::_len"},
    [ARRAY_DATA] = {"GrowableArray<int>::_data"},
    [HEAP_MEMORY] = {"CodeHeap::_memory"},
    [HEAP_SEGMENT_MAP] = {"CodeHeap::_segmap"},
    [HEAP_SEGMENT_SHIFT] = {"CodeHeap::_log2_segment_size"},
    [HEAP_BLOCK_SIZEOF] = {"HeapBlock"},
    [HEAP_BLOCK_IS_USED] = {"HeapBlock::Header::_used"},
    [SPACE_LOW] = {"VirtualSpace::_low_boundary"},
    [SPACE_HIGH] = {"VirtualSpace::_high_boundary"},
    [QUEUE_BUFFER] = {"StubQueue::_stub_buffer"},
    [QUEUE_END] = {"StubQueue::_queue_end"},
    [CODELET_SIZE] = {"InterpreterCodelet::_size"},
    [CODELET_DESCRIPTION] = {"InterpreterCodelet::_description"},
    [BLOB_NAME] = {"CodeBlob::_name"},
    [BLOB_SIZE] = {"CodeBlob::_size"},
    [BLOB_FRAME_WORDS] = {"CodeBlob::_frame_size"},
    [BLOB_CODE] = {"CodeBlob::_code_begin", "CodeBlob::_code_offset"},
    [NMETHOD_METHOD] = {"CompiledMethod::_method", "nmethod::_method"},
    [NMETHOD_ID] = {"nmethod::_compile_id"},
    [NMETHOD_ENTRY] = {"nmethod::_verified_entry_point", "nmethod::_verified_entry_offset"},
    [NMETHOD_STUBS] = {"nmethod::_stub_offset"},
    [NMETHOD_DEOPT] = {"CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset"},
    [NMETHOD_DEOPT_HANDLE] = {"CompiledMethod::_deopt_mh_handler_begin",
                              "nmethod::_deopt_mh_handler_offset"},
    [NMETHOD_ORIGINAL_PC] = {"nmethod::_orig_pc_offset"},
    [NMETHOD_POSITIONS] = {"nmethod::_scopes_pcs_offset"},
    [NMETHOD_POSITIONS_END] = {"nmethod::_dependencies_offset", "nmethod::_scopes_data_offset"},
    [NMETHOD_SCOPES] = {"CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset"},
    [NMETHOD_METADATA] = {"nmethod::_metadata_offset", "CodeBlob::_relocation_size"},
    [POSITION_PC] = {"PcDesc::_pc_offset"},
    [POSITION_SCOPE] = {"PcDesc::_scope_decode_offset"},
    [POSITION_SIZEOF] = {"PcDesc"},
    [METHOD_BODY] = {"Method::_constMethod"},
    [BODY_POOL] = {"ConstMethod::_constants"},
    [BODY_FLAGS] = {"ConstMethod::_flags", "ConstMethod::_flags._flags"},
    [BODY_CODE_SIZE] = {"ConstMethod::_code_size"},
    [BODY_NAME] = {"ConstMethod::_name_index"},
    [BODY_WORDS] = {"ConstMethod::_constMethod_size"},
    [BODY_SIZEOF] = {"ConstMethod"},
    [POOL_CLASS] = {"ConstantPool::_pool_holder"},
    [POOL_SIZEOF] = {"ConstantPool"},
    [CLASS_NAME] = {"Klass::_name"},
    [SYMBOL_LENGTH] = {"Symbol::_length"},
    [SYMBOL_TEXT] = {"Symbol::_body"},
    [NMETHOD_IMMUTABLE_DATA] = {"nmethod::_immutable_data"},
    [BLOB_MUTABLE_DATA] = {"CodeBlob::_mutable_data"},
    [POOL_SOURCE] = {"ConstantPool::_source_file_name_index"},
    [CLASS_SOURCE] = {"InstanceKlass::_source_file_name_index"},
    [VM_COUNTERS] = {"PerfMemory::_start"},
    [VM_FLAGS] = {"JVMFlag::flags"},
    [VM_FLAG_COUNT] = {"JVMFlag::numFlags"},
    [FLAG_NAME] = {"JVMFlag::_name"},
    [FLAG_ADDRESS] = {"JVMFlag::_addr"},
    [FLAG_SIZEOF] = {"JVMFlag"},
    [VM_THREAD_LIST] = {"ThreadsSMRSupport::_java_thread_list"},
    [LIST_LENGTH] = {"ThreadsList::_length"},
    [LIST_THREADS] = {"ThreadsList::_threads"},
    [VM_FIRST_THREAD] = {"Threads::_thread_list"},
    [THREAD_NEXT] = {"JavaThread::_next"},
    [THREAD_OBJECT] = {"JavaThread::_threadObj"},
    [THREAD_OS_THREAD] = {"JavaThread::_osthread", "Thread::_osthread"},
    [OS_THREAD_ID] = {"OSThread::_thread_id"},
    [HANDLE_OBJECT] = {"OopHandle::_obj"},
    [VM_OOP_BASE] = {"CompressedOops::_base", "CompressedOops::_narrow_oop._base"},
    [VM_OOP_SHIFT] = {"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"},
};

const char *vm_export_name(enum vm_export which)
{
    return EXPORTS[which];
}

void vm_string(const struct vm *vm, uint64_t address, char *out, size_t size)
{
    out[address ? vm->memory->read(vm->memory, address, out, size - 1) : 0] = '\0';
}

/* Only little-endian targets get this far. */
uint64_t vm_member(const struct vm *vm, uint64_t object, enum vm_fact member, size_t size)
{
    uint64_t value = 0;
    return vm->has[member] && target_read(vm->memory, object + vm->facts[member], &value, size)
               ? value
               : 0;
}

static uint64_t value_at(struct cursor bytes, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    cursor_take(&bytes, offset);
    cursor_copy(&bytes, &value, size);
    return value;
}

uint64_t vm_copied_member(const struct vm *vm, struct cursor object, enum vm_fact member,
                          size_t size)
{
    return value_at(object, vm->facts[member], size);
}

/* Pack200's UNSIGNED5. Since Java 20 each byte is one higher, so that none is zero. */
uint32_t vm_next_packed(const struct vm *vm, struct cursor *stream)
{
    uint32_t excluded = vm->version >= 20;
    uint32_t sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(stream);
        if (byte < excluded)
            cursor_fail(stream);
        sum += (byte - excluded) << (6 * i);
        if (byte < 192)
            break;
    }
    return sum;
}

static void learn(struct vm *vm, const char *name, uint64_t value)
{
    /* Java 11 keeps these two elsewhere. */
    if (text_equal(name, "Universe::_narrow_oop._base"))
        name = FACTS[VM_OOP_BASE][0];
    else if (text_equal(name, "Universe::_narrow_oop._shift"))
        name = FACTS[VM_OOP_SHIFT][0];
    for (size_t fact = 0; fact < FACT_COUNT; fact++) {
        if (text_equal(name, FACTS[fact][0]) ||
            (!vm->has[fact] && text_equal(name, FACTS[fact][1]))) {
            vm->facts[fact] = value;
            vm->has[fact] = true;
        }
    }
}

static struct cursor read_row(const struct vm *vm, uint64_t table, uint64_t stride, size_t index,
                              uint8_t row[MOST_ROW_BYTES])
{
    size_t size = (size_t)MIN(stride, MOST_ROW_BYTES);
    return cursor_over(row, vm->memory->read(vm->memory, table + index * stride, row, size));
}

static void read_fields(struct vm *vm, const uint64_t shape[EXPORT_COUNT])
{
    for (size_t i = 0; i < MOST_ROWS; i++) {
        uint8_t bytes[MOST_ROW_BYTES];
        char type[NAME_BYTES], member[NAME_BYTES], name[2 * NAME_BYTES + 2];
        struct cursor row =
            read_row(vm, shape[EXPORT_FIELDS], shape[EXPORT_FIELD_STRIDE], i, bytes);
        vm_string(vm, value_at(row, shape[EXPORT_FIELD_TYPE], 8), type, sizeof type);
        if (!type[0])
            return;
        vm_string(vm, value_at(row, shape[EXPORT_FIELD_NAME], 8), member, sizeof member);
        snprintf(name, sizeof name, "%s::%s", type, member);
        bool is_static = value_at(row, shape[EXPORT_FIELD_IS_STATIC], 4) != 0;
        learn(vm, name,
              value_at(row, shape[is_static ? EXPORT_FIELD_ADDRESS : EXPORT_FIELD_OFFSET], 8));
    }
}

static void read_types(struct vm *vm, const uint64_t shape[EXPORT_COUNT])
{
    for (size_t i = 0; i < MOST_ROWS; i++) {
        uint8_t bytes[MOST_ROW_BYTES];
        char type[NAME_BYTES];
        struct cursor row = read_row(vm, shape[EXPORT_TYPES], shape[EXPORT_TYPE_STRIDE], i, bytes);
        vm_string(vm, value_at(row, shape[EXPORT_TYPE_NAME], 8), type, sizeof type);
        if (!type[0])
            return;
        learn(vm, type, value_at(row, shape[EXPORT_TYPE_SIZE], 8));
    }
}

static bool is_flag_set(const struct vm *vm, const char *wanted)
{
    uint64_t flag = vm_pointer(vm, 0, VM_FLAGS);
    uint64_t count = vm_pointer(vm, 0, VM_FLAG_COUNT);
    for (uint64_t i = 0; i < MIN(count, MOST_ROWS); i++, flag += vm->facts[FLAG_SIZEOF]) {
        char name[NAME_BYTES];
        uint8_t value;
        vm_string(vm, vm_pointer(vm, flag, FLAG_NAME), name, sizeof name);
        if (text_equal(name, wanted))
            return target_read(vm->memory, vm_pointer(vm, flag, FLAG_ADDRESS), &value, 1) && value;
    }
    return false;
}

/* The address of one of the counters that jstat reads, or 0 under -XX:-UsePerfData. */
static uint64_t find_counter(const struct vm *vm, const char *wanted)
{
    enum {
        FIRST_ENTRY = 24,
        ENTRY_NAME = 4,
        ENTRY_DATA = 16
    };
    uint64_t start = vm_pointer(vm, 0, VM_COUNTERS);
    uint8_t *bytes = xmalloc(COUNTER_BYTES);
    struct cursor rest =
        cursor_over(bytes, vm->memory->read(vm->memory, start, bytes, COUNTER_BYTES));
    uint64_t found = 0;
    for (uint64_t step = value_at(rest, FIRST_ENTRY, 4); step > 0 && !found;
         step = value_at(rest, 0, 4)) {
        cursor_take(&rest, step);
        struct cursor name = rest;
        cursor_take(&name, value_at(rest, ENTRY_NAME, 4));
        if (text_equal(cursor_string(&name), wanted))
            found = start + (uint64_t)(rest.at - bytes) + value_at(rest, ENTRY_DATA, 4);
    }
    free(bytes);
    return found;
}

/* The tables give offsets but not meanings, and 23 and 24 were moving the parts of an nmethod. */
static bool is_known(const struct vm *vm)
{
    for (size_t fact = 0; fact < FIRST_OPTIONAL_FACT; fact++)
        if (!vm->has[fact])
            return false;
    if (vm->has[NMETHOD_IMMUTABLE_DATA])
        return vm->version == 25 && vm->has[BLOB_MUTABLE_DATA];
    return vm->version >= 11 && vm->version <= 22;
}

void vm_read_tables(struct vm *vm)
{
    uint64_t shape[EXPORT_COUNT];
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        shape[i] = target_word(vm->memory, vm->exports[i]);
    memset(vm->has, 0, sizeof vm->has);
    read_fields(vm, shape);
    read_types(vm, shape);
    vm->version = (uint32_t)vm_member(vm, 0, VM_VERSION, 4);
    /* Its static constructors fill in the tables, and the interpreter is made long after. */
    if (vm->version == 0 || (vm->has[VM_INTERPRETER] && !vm_pointer(vm, 0, VM_INTERPRETER)))
        return;
    vm->state = is_known(vm) ? VM_KNOWN : VM_UNKNOWN;
    vm->maps_every_instruction = is_flag_set(vm, "DebugNonSafepoints");
    vm->unload_counter = find_counter(vm, "java.cls.unloadedClasses");
    vm->unloads = target_word(vm->memory, vm->unload_counter);
}

void vm_poll_unloads(struct vm *vm)
{
    uint64_t count = vm->unloads;
    vm->polled_at = clock_now();
    if (vm->unload_counter && target_read(vm->memory, vm->unload_counter, &count, sizeof count) &&
        count != vm->unloads) {
        vm->unloads = count;
        vm->unloaded_by = clock_now();
    }
}

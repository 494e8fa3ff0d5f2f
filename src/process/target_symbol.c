#include "process/target_symbol.h"

#include "base/file.h"
#include "base/nearest.h"
#include "base/portable.h"
#include "base/text.h"
#include "binary/cfi/functions.h"
#include "binary/elf/demangle.h"
#include "binary/elf/module_file.h"
#include "binary/elf/short_name.h"
#include "process/live_file.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

static struct target_image *add_image(struct target_images *images, struct module *module)
{
    struct target_image *image = xmalloc(sizeof *image);
    *image = (struct target_image){module, module->record.path, module->file->elf,
                                   module->origin.device, module->origin.inode};
    module->users++;
    VEC_PUSH(&images->each, image);
    return image;
}

/* A file is one image under all its paths. */
static struct target_image *image_of(struct target_images *images, struct module *module)
{
    VEC_EACH (known, &images->each)
        if ((*known)->device == module->origin.device && (*known)->inode == module->origin.inode)
            return *known;
    return add_image(images, module);
}

void target_images_add_process(struct target_images *images, pid_t pid)
{
    pid_t task = proc_live_thread(pid);
    char link[PATH_MAX];
    if (!live_system.read_program((uint32_t)task, link, sizeof link))
        return;
    char *program = module_file_path(link);
    images->tasks.modules.system = &live_system;
    struct address_space *space = &tasks_read_process(&images->tasks, (uint32_t)pid)->space;
    VEC_EACH (mapping, &space->mappings) {
        struct module *module = mapping->module;
        /* A copy from memory has no variables, and a probe in it would never be hit. */
        if (!module || !module->file || module->is_from_memory ||
            module->record.kind != MODULE_FILE)
            continue;
        struct target_image *image = image_of(images, module);
        uint64_t address;
        image->is_program |= text_equal(module->record.path, program);
        if (!elf_file_mapping_address(image->file, mapping->offset,
                                      mapping->region.end - mapping->region.start, &address))
            continue;
        uint64_t bias = mapping->region.start - address;
        image->bias_varies |= image->task != 0 && image->bias != bias;
        image->bias = bias;
        image->task = task;
    }
    free(program);
}

static bool is_file(const struct target_image *image, const char *path)
{
    struct stat named;
    struct stat held;
    return stat(path, &named) == 0 && fstat(image->file->descriptor, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

bool target_images_have_file(const struct target_images *images, const char *path)
{
    VEC_EACH (image, &images->each)
        if (is_file(*image, path))
            return true;
    return false;
}

bool target_images_add_file(struct target_images *images, const char *path)
{
    struct module *module =
        module_new((struct module_record){.kind = MODULE_FILE, .path = xstrdup(path)}, NULL);
    module_adopt_file(module, elf_file_open(FILE_OWN_ROOT, path));
    struct stat about;
    bool is_read = module->file && fstat(module->file->elf->descriptor, &about) == 0;
    if (is_read) {
        module->origin.device = mapping_device(about.st_dev);
        module->origin.inode = about.st_ino;
        add_image(images, module);
    }
    modules_release(&images->tasks.modules, module);
    return is_read;
}

void target_images_free(struct target_images *images)
{
    VEC_EACH (image, &images->each) {
        modules_release(&images->tasks.modules, (*image)->module);
        free(*image);
    }
    VEC_FREE(&images->each);
    tasks_free(&images->tasks);
}

struct image_query image_query_parse(const char *text)
{
    struct image_query query = {.name = text};
    size_t length = strcspn(text, ":");
    /* The colons of "ns::f" and "f[abi:cxx11]()" belong to the name. */
    if (length > 0 && length < sizeof query.module && text[length] == ':' &&
        text[length + 1] != ':' && !text_starts_with(text + length + 1, "cxx11]")) {
        memcpy(query.module, text, length);
        query.name = text + length + 1;
    }
    return query;
}

static bool is_called(const struct target_image *image, const char *module)
{
    if (strchr(module, '/'))
        return text_equal(image->path, module) || is_file(image, module);
    const char *base = text_base_name(image->path);
    if (fnmatch(module, base, 0) == 0)
        return true;
    if (text_starts_with(base, "lib") && !text_starts_with(module, "lib"))
        base += strlen("lib");
    return text_starts_with(base, module) && strchr(".-", base[strlen(module)]);
}

/* Makes sure that some image goes by the name `module`. */
static bool require_module(struct target_images *images, const char *module, struct error *error)
{
    struct nearest nearest = {.typed = module};
    VEC_EACH (image, &images->each) {
        if (is_called(*image, module))
            return true;
        nearest_offer(&nearest, text_base_name((*image)->path));
    }
    if (strchr(module, '/'))
        return target_images_add_file(images, module) ||
               FAIL(error, "%s is no program or library that can be read; check the path", module);
    return FAIL(
        error, "the target has not loaded %s; %s", module,
        nearest_advice(&nearest, "if it will later, give the file's path, as in ./lib.so:f"));
}

/* Only the start of a function that the unwind tables know is surely an instruction's start. */
static bool describe_function_at(const struct target_image *image, uint64_t address,
                                 struct symbol *symbol)
{
    cfi_function_list functions = {0};
    cfi_functions_read(image->file, &functions);
    const struct cfi_function *function = cfi_functions_find(&functions, address);
    bool starts_here = function && function->start == address;
    if (starts_here)
        *symbol = (struct symbol){.address = address,
                                  .name = symbol->name,
                                  .size = (uint32_t)MIN(function->end - address, UINT32_MAX),
                                  .kind = SYMBOL_FUNCTION};
    VEC_FREE(&functions);
    return starts_here;
}

static void find_by_address(struct target_image *image, uint64_t address, image_symbols *found)
{
    char *name = xasprintf("%s+0x%" PRIx64, text_base_name(image->path), address);
    struct symbol symbol = {.name = arena_strdup(&image->module->made_names, name)};
    free(name);
    if (describe_function_at(image, address, &symbol))
        VEC_PUSH(found, (struct image_symbol){image, symbol});
}

static void find_in_image(struct target_image *image, const char *name, unsigned kinds,
                          image_symbols *found)
{
    const char *base = text_base_name(image->path);
    const char *plus = strrchr(name, '+');
    char *module = xstrndup(name, plus ? (size_t)(plus - name) : 0);
    const char *number = plus && short_name_matches_module(module, base) ? plus + 1 : name;
    free(module);
    uint64_t address = 0;
    if ((kinds & SYMBOL_FUNCTION) && text_starts_with(number, "0x") &&
        text_to_u64(number, &address)) {
        find_by_address(image, address, found);
        return;
    }
    symbol_matches matches = {0};
    /* Only debug info tells namesakes apart, so the screen's name for one stands for them all. */
    char *bare = xstrndup(name, short_name_bare_length(name));
    symbol_table_find(module_symbols(image->module), bare, kinds, &matches);
    free(bare);
    VEC_EACH (match, &matches)
        VEC_PUSH(found, (struct image_symbol){image, **match});
    VEC_FREE(&matches);
}

/* The screen drops outer scopes where a name does not fit, and joins merged functions' names. */
static void find_as_shown(struct target_image *image, const char *name, unsigned kinds,
                          image_symbols *found)
{
    char *first = short_name_take_merged(&name);
    first[short_name_bare_length(first)] = '\0';
    const struct symbol_table *table = module_symbols(image->module);
    struct buffer whole = {0};
    const struct symbol *last = NULL;
    VEC_EACH (symbol, &table->symbols) {
        if (!(symbol->kind & kinds) || (last && last->address == symbol->address) ||
            (!table->is_go && demangle_is_fragment(symbol->name)))
            continue;
        whole.size = 0;
        symbol_table_add_name(table, symbol, &whole);
        if (short_name_fit(first, buffer_text(&whole)) == NAME_FIT_NONE)
            continue;
        VEC_PUSH(found, (struct image_symbol){image, *symbol});
        last = symbol;
    }
    buffer_free(&whole);
    free(first);
}

typedef void symbol_finder(struct target_image *image, const char *name, unsigned kinds,
                           image_symbols *found);

/* Without a module, a program's own symbols hide those of its libraries. */
static bool search_images(struct target_images *images, const struct image_query *query,
                          unsigned kinds, image_symbols *found, symbol_finder *find)
{
    bool has_module = *query->module;
    size_t before = found->count;
    VEC_EACH (image, &images->each)
        if (has_module ? is_called(*image, query->module) : (*image)->is_program)
            find(*image, query->name, kinds, found);
    bool tries_libraries = !has_module && found->count == before;
    VEC_EACH (image, &images->each)
        if (tries_libraries && !(*image)->is_program)
            find(*image, query->name, kinds, found);
    return found->count > before;
}

static bool refuse_name(struct target_images *images, const struct image_query *query,
                        unsigned kinds, struct error *error)
{
    struct nearest nearest = {.typed = query->name};
    const char *advice = "it may be inlined, or in a file that is loaded later (write PATH:NAME)";
    struct buffer name = {0};
    VEC_EACH (each, &images->each) {
        struct target_image *image = *each;
        if (*query->module ? !is_called(image, query->module) : !image->is_program)
            continue;
        if (!module_symbols(image->module)->is_complete)
            advice =
                "the file is stripped, so install its debug symbols or use an unstripped build";
        VEC_EACH (symbol, &module_symbols(image->module)->symbols) {
            if (!(symbol->kind & kinds))
                continue;
            name.size = 0;
            symbol_table_add_name(module_symbols(image->module), symbol, &name);
            name.size = strcspn(buffer_text(&name), "(");
            nearest_offer(&nearest, buffer_text(&name));
        }
    }
    buffer_free(&name);
    return FAIL(error, "no %s matches '%.300s' in %.300s; %s",
                kinds & SYMBOL_DATA ? "variable" : "function", query->name,
                *query->module ? query->module : "the target", nearest_advice(&nearest, advice));
}

bool target_images_find(struct target_images *images, const struct image_query *query,
                        unsigned kinds, image_symbols *found, struct error *error)
{
    bool has_module = *query->module;
    if (has_module && !require_module(images, query->module, error))
        return false;
    if (images->each.count == 0)
        return FAIL(error, "cannot read what the target has mapped; run as its user or as root");
    return search_images(images, query, kinds, found, find_in_image) ||
           search_images(images, query, kinds, found, find_as_shown) ||
           refuse_name(images, query, kinds, error);
}

/* The slot in which the loader stores the choice of the resolver at `address`, or 0. */
static uint64_t choice_slot(const struct elf_file *file, const struct elf_section *relocations,
                            uint64_t address)
{
    uint32_t wanted = file->machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
    char *bytes = elf_file_load_section(file, relocations);
    struct cursor entries = elf_file_cursor(file, bytes, bytes ? relocations->size : 0);
    uint64_t found = 0;
    while (entries.left > 0 && !found) {
        uint64_t slot = cursor_u64(&entries);
        uint64_t info = cursor_u64(&entries);
        if (cursor_u64(&entries) == address && ELF64_R_TYPE(info) == wanted)
            found = slot;
    }
    free(bytes);
    return found;
}

bool image_symbol_follow_choice(struct image_symbol *found)
{
    const struct target_image *image = found->image;
    uint64_t slot = 0;
    VEC_EACH (section, &image->file->sections)
        if (!slot && section->type == SHT_RELA && image->file->is_64_bit)
            slot = choice_slot(image->file, section, found->symbol.address);
    uint64_t choice = 0;
    return slot &&
           proc_read_memory(image->task, slot + image->bias, &choice, sizeof choice) ==
               sizeof choice &&
           describe_function_at(image, choice - image->bias, &found->symbol);
}

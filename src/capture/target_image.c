#include "capture/target_image.h"

#include "base/file.h"
#include "base/nearest.h"
#include "base/text.h"
#include "binary/cfi_functions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED_MARK " (deleted)"

/* An executable mapping of a file. */
struct code_mapping {
    pid_t task;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    const char *path;
    bool is_program;
};

static bool parse_mapping(char *line, struct code_mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
        return false;
    mapping->offset = strtoull(line + strlen(" r-xp "), &line, 16);
    mapping->device = strtoull(line, &line, 16) << 32;
    mapping->device |= strtoull(line + (*line == ':'), &line, 16);
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return mapping->path[0] == '/';
}

/* The very file that is mapped, even if another one has its name by now. */
static struct elf_file *open_mapped(const struct code_mapping *mapping)
{
    char path[96];
    if (mapping->is_program)
        snprintf(path, sizeof path, "/proc/%d/exe", mapping->task);
    else
        snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->task,
                 mapping->start, mapping->end);
    struct elf_file *file = elf_file_open(FILE_OWN_ROOT, path);
    if (file || text_ends_with(mapping->path, DELETED_MARK))
        return file;
    snprintf(path, sizeof path, "/proc/%d/root", mapping->task);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    file = root >= 0 ? elf_file_open(root, mapping->path) : NULL;
    file_close(&root);
    return file;
}

static struct target_image *add_image(struct target_images *images, const char *path,
                                      struct elf_file *file)
{
    if (!file)
        return NULL;
    struct target_image *image = xcalloc(1, sizeof *image);
    size_t mark = text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0;
    image->path = xstrndup(path, strlen(path) - mark);
    image->file = file;
    VEC_PUSH(&images->each, image);
    return image;
}

static void add_mapping(struct target_images *images, const struct code_mapping *mapping)
{
    struct target_image *image = NULL;
    VEC_EACH (known, &images->each)
        if ((*known)->device == mapping->device && (*known)->inode == mapping->inode)
            image = *known;
    if (!image)
        image = add_image(images, mapping->path, open_mapped(mapping));
    uint64_t address = 0;
    if (!image)
        return;
    image->device = mapping->device;
    image->inode = mapping->inode;
    image->is_program |= mapping->is_program;
    if (!elf_file_mapping_address(image->file, mapping->offset, mapping->end - mapping->start,
                                  &address))
        return;
    image->bias_varies |= image->is_loaded && image->bias != mapping->start - address;
    image->bias = mapping->start - address;
    image->is_loaded = true;
}

void target_images_add_process(struct target_images *images, pid_t pid)
{
    struct code_mapping mapping = {.task = proc_live_thread(pid)};
    char link[64];
    char program[PATH_MAX + sizeof DELETED_MARK] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", mapping.task);
    struct buffer maps = {0};
    if (readlink(link, program, sizeof program - 1) > 0 &&
        file_read(&maps, "/proc/%d/maps", mapping.task)) {
        char *rest = buffer_text(&maps);
        for (char *line; (line = strsep(&rest, "\n"));) {
            if (!parse_mapping(line, &mapping))
                continue;
            mapping.is_program = text_equal(mapping.path, program);
            add_mapping(images, &mapping);
        }
    }
    buffer_free(&maps);
}

void target_images_add_all(struct target_images *images, struct target *target)
{
    struct pid_list processes = {0};
    target_list_processes(target, &processes);
    VEC_EACH (pid, &processes.ids)
        if (*pid != getpid())
            target_images_add_process(images, *pid);
    VEC_FREE(&processes.ids);
}

const struct symbol_table *target_image_symbols(struct target_image *image)
{
    if (!image->has_symbols)
        symbol_table_load(&image->symbols, image->file, SYMBOL_CODE | SYMBOL_DATA);
    image->has_symbols = true;
    return &image->symbols;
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

static bool is_same_file(const struct target_image *image, const char *path)
{
    struct stat named;
    struct stat held;
    return stat(path, &named) == 0 && fstat(image->file->descriptor, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

static bool is_called(const struct target_image *image, const char *module)
{
    if (strchr(module, '/'))
        return text_equal(image->path, module) || is_same_file(image, module);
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
        return add_image(images, module, elf_file_open(FILE_OWN_ROOT, module)) ||
               FAIL(error, "%s is no program or library that can be read; check the path", module);
    return FAIL(
        error, "the target has not loaded %s; %s", module,
        nearest_advice(&nearest, "if it will later, give the file's path, as in ./lib.so:f"));
}

/* Only the start of a function that the unwind tables know is surely an instruction's start. */
static void find_by_address(struct target_image *image, uint64_t address, image_symbols *found)
{
    cfi_function_list functions = {0};
    cfi_functions_read(image->file->elf, &functions);
    const struct cfi_function *function = cfi_functions_find(&functions, address);
    if (function && function->start == address) {
        char *name = xasprintf("%s+0x%" PRIx64, text_base_name(image->path), address);
        struct symbol symbol = {.address = address,
                                .name = arena_strdup(&image->symbols.names, name),
                                .size = (uint32_t)MIN(function->end - address, UINT32_MAX),
                                .kind = SYMBOL_FUNCTION};
        VEC_PUSH(found, (struct image_symbol){image, symbol});
        free(name);
    }
    VEC_FREE(&functions);
}

static void find_in_image(struct target_image *image, const char *name, unsigned kinds,
                          image_symbols *found)
{
    const char *base = text_base_name(image->path);
    bool is_stand_in = text_starts_with(name, base) && name[strlen(base)] == '+';
    const char *number = is_stand_in ? name + strlen(base) + 1 : name;
    uint64_t address = 0;
    if ((kinds & SYMBOL_FUNCTION) && text_starts_with(number, "0x") &&
        text_to_u64(number, &address)) {
        find_by_address(image, address, found);
        return;
    }
    symbol_matches matches = {0};
    symbol_table_find(target_image_symbols(image), name, kinds, &matches);
    VEC_EACH (match, &matches)
        VEC_PUSH(found, (struct image_symbol){image, **match});
    VEC_FREE(&matches);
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
        if (!target_image_symbols(image)->is_complete)
            advice =
                "the file is stripped, so install its debug symbols or use an unstripped build";
        VEC_EACH (symbol, &image->symbols.symbols) {
            if (!(symbol->kind & kinds))
                continue;
            name.size = 0;
            symbol_table_add_name(&image->symbols, symbol, &name);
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
    size_t before = found->count;
    VEC_EACH (image, &images->each)
        if (has_module ? is_called(*image, query->module) : (*image)->is_program)
            find_in_image(*image, query->name, kinds, found);
    bool tries_libraries = !has_module && found->count == before;
    VEC_EACH (image, &images->each)
        if (tries_libraries && !(*image)->is_program)
            find_in_image(*image, query->name, kinds, found);
    return found->count > before || refuse_name(images, query, kinds, error);
}

bool image_symbol_address(const struct image_symbol *found, uint64_t *address, struct error *error)
{
    const struct target_image *image = found->image;
    if (!image->is_loaded)
        return FAIL(error, "a breakpoint needs an address, and %s is not loaded; attach once it is",
                    image->path);
    if (image->bias_varies)
        return FAIL(error, "%.300s has another address in each process; choose one with -p",
                    found->symbol.name);
    *address = found->symbol.address + image->bias;
    return true;
}

void target_images_free(struct target_images *images)
{
    VEC_EACH (image, &images->each) {
        symbol_table_free(&(*image)->symbols);
        elf_file_close((*image)->file);
        free((*image)->path);
        free(*image);
    }
    VEC_FREE(&images->each);
}

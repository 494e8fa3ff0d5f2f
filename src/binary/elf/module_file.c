#include "binary/elf/module_file.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/build_id.h"

#include <fcntl.h>

char *module_file_path(const char *mapped)
{
    static const char mark[] = " (deleted)";
    const char *path = mapped ? mapped : "";
    return xstrndup(path, strlen(path) - (text_ends_with(path, mark) ? strlen(mark) : 0));
}

int module_file_open_in_symfs(const char *symfs, const char *path)
{
    /* In a copied system, absolute links mean the copy; in a folder of links, they mean ours. */
    int root = open(symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -1;
    int descriptor = file_open_regular(root, path);
    file_close(&root);
    if (descriptor < 0 && !strstr(path, "/../") && !text_starts_with(path, "../")) {
        char *joined = xasprintf("%s/%s", symfs, path);
        descriptor = file_open_regular(FILE_OWN_ROOT, joined);
        free(joined);
    }
    return descriptor;
}

static int open_in_cache(const char *folder, const char *cache, const char *id, const char *leaf)
{
    if (!folder)
        return -1;
    char *path = xasprintf("%s/%s/.build-id/%.2s/%s/%s", folder, cache, id, id + 2, leaf);
    int descriptor = file_open_regular(FILE_OWN_ROOT, path);
    if (descriptor < 0) {
        /* Before perf 4.8 an entry was the file itself. */
        *strrchr(path, '/') = '\0';
        descriptor = file_open_regular(FILE_OWN_ROOT, path);
    }
    free(path);
    return descriptor;
}

int module_file_open_cached(const char *symfs, const struct build_id *id, const char *leaf)
{
    if (id->size < 2)
        return -1;
    struct build_id_text text = build_id_text(id);
    int descriptor = open_in_cache(symfs, ".debug", text.text, leaf);
    if (descriptor < 0)
        descriptor = open_in_cache(getenv("PERF_BUILDID_DIR"), ".", text.text, leaf);
    if (descriptor < 0)
        descriptor = open_in_cache(getenv("HOME"), ".debug", text.text, leaf);
    return descriptor;
}

bool debuginfod_is_enabled(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")] != '\0';
}

int debuginfod_open_cached(const struct build_id *id, const char *kind)
{
    static const struct {
        const char *variable, *folder;
    } caches[] = {{"DEBUGINFOD_CACHE_PATH", "."},
                  {"HOME", ".debuginfod_client_cache"},
                  {"XDG_CACHE_HOME", "debuginfod_client"},
                  {"HOME", ".cache/debuginfod_client"}};
    if (id->size == 0 || !debuginfod_is_enabled())
        return -1;
    int descriptor = -1;
    for (size_t i = 0; i < COUNT_OF(caches) && descriptor < 0; i++) {
        const char *base = getenv(caches[i].variable);
        if (!base)
            continue;
        char *path = xasprintf("%s/%s/%s/%s", base, caches[i].folder, build_id_text(id).text, kind);
        descriptor = file_open_regular(FILE_OWN_ROOT, path);
        free(path);
    }
    return descriptor;
}

/* The file if it may stand for the module; otherwise closes it. */
static struct elf_file *checked(struct elf_file *file, const struct module_record *module,
                                struct module_search *search)
{
    if (!file || module->build_id.size == 0 || build_id_equal(&file->build_id, &module->build_id))
        return file;
    search->saw_other_build = true;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *checked_descriptor(int descriptor, const struct module_record *module,
                                           struct module_search *search)
{
    return checked(elf_file_from_descriptor(descriptor), module, search);
}

static struct elf_file *open_by_path(const struct module_record *module,
                                     struct module_search *search)
{
    bool identified = module->build_id.size > 0;
    char *path = module_file_path(module->path);
    bool deleted = module->path && strcmp(path, module->path) != 0;
    struct elf_file *file = NULL;
    /* Whatever has taken the place of a deleted file is another file, unless its id says not. */
    if (path[0] == '/' && (identified || !deleted)) {
        if (module->root > 0)
            file = checked(elf_file_open(module->root, path), module, search);
        if (!file && search->symfs)
            file =
                checked_descriptor(module_file_open_in_symfs(search->symfs, path), module, search);
        if (!file && search->symfs && identified)
            file = checked_descriptor(
                module_file_open_in_symfs(search->symfs, text_base_name(path)), module, search);
        if (!file && (identified || (module->root <= 0 && !search->symfs)))
            file = checked(elf_file_open(FILE_OWN_ROOT, path), module, search);
    }
    free(path);
    return file;
}

struct elf_file *module_file_open(const struct module_record *module, struct module_search *search)
{
    bool identified = module->build_id.size > 0;
    bool is_vdso = module->kind == MODULE_VDSO;
    if ((module->kind != MODULE_FILE && !is_vdso) || (search->needs_build_id && !identified))
        return NULL;
    struct elf_file *file = NULL;
    if (module->file > 0)
        file = checked_descriptor(file_duplicate(module->file), module, search);
    if (!file && !is_vdso)
        file = open_by_path(module, search);
    if (!file && is_vdso && (identified || (module->flags & MODULE_IS_LIVE)))
        file = checked(elf_file_own_vdso(), module, search);
    if (!file) {
        const char *leaf = is_vdso ? "vdso" : "elf";
        file = checked_descriptor(module_file_open_cached(search->symfs, &module->build_id, leaf),
                                  module, search);
    }
    if (!file)
        file = checked_descriptor(debuginfod_open_cached(&module->build_id, "executable"), module,
                                  search);
    return file;
}

bool path_is_libc(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts_with(name, "libc.") || text_starts_with(name, "libc-") ||
           text_starts_with(name, "libpthread") || text_starts_with(name, "ld-musl");
}

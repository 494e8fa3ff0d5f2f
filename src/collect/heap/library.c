#include "collect/heap/library.h"

#include "arch/arch.h"
#include "base/alloc.h"
#include "base/containers/hash.h"
#include "base/file.h"
#include "base/span.h"
#include "binary/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const uint8_t image[] = {
#include "collect/heap/preload.inc"
};

/* As execvp() would find it. NULL if it would not. */
static char *find_program(const char *command)
{
    const char *path = getenv("PATH");
    struct span rest = span_of(path ? path : "/bin:/usr/bin");
    while (!strchr(command, '/') && rest.size > 0) {
        struct span folder = span_take_until(&rest, ':');
        char *program =
            xasprintf("%.*s%s%s", (int)folder.size, folder.at, folder.size ? "/" : "", command);
        if (access(program, X_OK) == 0)
            return program;
        free(program);
    }
    return strchr(command, '/') ? xstrdup(command) : NULL;
}

/* NULL if there is none. */
static const char *obstacle_in(const struct elf_file *file)
{
    struct stat status;
    if (fstat(file->descriptor, &status) == 0 &&
        (((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
         ((status.st_mode & S_ISGID) && status.st_gid != getegid())))
        return "it is setuid or setgid";
    if (!arch_of_host() || file->machine != arch_of_host()->machine)
        return "it is built for another architecture";
    if (!file->has_interpreter)
        return "it is linked statically";
    const struct elf_section *section = elf_file_section(file, ".dynstr");
    char *names = elf_file_load_section(file, section);
    bool is_sanitized =
        names && (memmem(names, section->size, "__asan_init", sizeof "__asan_init") ||
                  memmem(names, section->size, "__tsan_init", sizeof "__tsan_init"));
    free(names);
    return is_sanitized ? "its sanitizer has an allocator of its own" : NULL;
}

bool library_suits(const char *command, struct error *error)
{
    char *program = find_program(command);
    struct elf_file *file = program ? elf_file_open(FILE_OWN_ROOT, program) : NULL;
    const char *obstacle = file ? obstacle_in(file) : NULL;
    elf_file_close(file);
    free(program);
    return !obstacle ||
           FAIL(error,
                "%s cannot be given the library that follows allocations, as %s; start it, and "
                "attach with `sudo stacktop --mode heap -p PID`",
                command, obstacle);
}

/* Others can write to these places, so the folder must be ours, and so is then all in it. */
static bool claim_folder(const char *folder)
{
    struct stat status;
    struct statvfs system;
    return (mkdir(folder, 0700) == 0 || errno == EEXIST) && lstat(folder, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 022) &&
           chmod(folder, 0755) == 0 && statvfs(folder, &system) == 0 &&
           !(system.f_flag & ST_NOEXEC);
}

static bool write_copy(const char *path)
{
    char *draft = xasprintf("%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    bool is_written = file >= 0 && file_write_all(file, image, sizeof image) &&
                      fchmod(file, 0644) == 0 && rename(draft, path) == 0;
    if (file >= 0 && !is_written)
        unlink(draft);
    file_close(&file);
    free(draft);
    return is_written;
}

char *library_install(struct error *error)
{
    const char *places[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i] || places[i][0] != '/' || strpbrk(places[i], ": "))
            continue;
        char *folder = xasprintf("%s/stacktop-%u", places[i], geteuid());
        char *path = xasprintf("%s/" HEAP_LIBRARY_NAME "%016" PRIx64 ".so", folder,
                               hash_bytes(image, sizeof image));
        struct stat status;
        bool is_there =
            claim_folder(folder) &&
            ((stat(path, &status) == 0 && status.st_size == sizeof image) || write_copy(path));
        free(folder);
        if (is_there)
            return path;
        free(path);
    }
    FAIL(error,
         "there is no place for the library that follows allocations; set TMPDIR to a folder "
         "that you can write to and run programs from");
    return NULL;
}

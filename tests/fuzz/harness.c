#include "fuzz/harness.h"

#include "base/file.h"
#include "base/text.h"
#include "support/made_up_machine.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

bool fuzz_run(const char *target, struct cursor input)
{
    static const struct {
        const char *name;
        bool (*run)(struct cursor input);
    } harnesses[] = {{"prof", fuzz_recording}, {"elf", fuzz_elf},          {"unwind", fuzz_unwind},
                     {"python", fuzz_python},  {"hotspot", fuzz_hotspot},  {"v8", fuzz_v8},
                     {"names", fuzz_names},    {"settings", fuzz_settings}};
    for (size_t i = 0; i < COUNT_OF(harnesses); i++)
        if (text_equal(target, harnesses[i].name))
            return harnesses[i].run(input);
    return fuzz_reader(text_equal(target, "input") ? NULL : target, input);
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

void fuzz_check_error(const struct error *error)
{
    if (!strchr(error->text, ';'))
        fuzz_fail(__FILE__, __LINE__, error->text);
}

bool fuzz_run_part(const struct fuzz_part *parts, size_t count, struct cursor input)
{
    for (size_t i = 0; i < count; i++) {
        struct cursor rest = input;
        const uint8_t *label = cursor_take(&rest, strlen(parts[i].label));
        if (!label || memcmp(label, parts[i].label, strlen(parts[i].label)) != 0)
            continue;
        char *text = memcpy(xcalloc(rest.left + 1, 1), rest.at, rest.left);
        parts[i].parse(text, rest.left);
        free(text);
        return true;
    }
    return false;
}

const char *fuzz_folder(void)
{
    static const char *folder;
    if (!folder)
        folder = made_up_machine_create();
    return folder;
}

void fuzz_write_file(const char *name, struct cursor bytes)
{
    char *path = xasprintf("%s/%s", fuzz_folder(), name);
    /* With O_TRUNC, ext4 would go to the disk at each close. */
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(file_write_all(descriptor, bytes.at, bytes.left));
    REQUIRE(ftruncate(descriptor, (off_t)bytes.left) == 0);
    file_close(&descriptor);
    free(path);
}

int fuzz_memory_file(struct cursor bytes)
{
    int descriptor = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(pwrite(descriptor, bytes.at, bytes.left, 0) == (ssize_t)bytes.left);
    return descriptor;
}

void fuzz_detach_elf(struct cursor *input, const char *name)
{
    const uint8_t *start =
        input->left > 0 ? memmem(input->at + 1, input->left - 1, ELFMAG, SELFMAG) : NULL;
    struct cursor rest = *input;
    *input = cursor_slice(&rest, start ? (size_t)(start - rest.at) : rest.left);
    fuzz_write_file(name, rest);
}

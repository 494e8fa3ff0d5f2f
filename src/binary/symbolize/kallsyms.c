#include "binary/symbolize/kallsyms.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 1024,
    MOST_SYMBOLS = 4 * 1024 * 1024,
    /* No size is given, so this keeps the last function of a module from naming all after it. */
    LARGEST_FUNCTION = 128 * 1024,
};

/* Notes the symbols that bound the kernel's code. True for those, which are not functions. */
static bool note_boundary(struct kallsyms *kernel, const char *name, uint64_t address)
{
    if (name[0] != '_')
        return false;
    if (strcmp(name, "_text") == 0)
        kernel->text_start = address;
    else if (strcmp(name, "_stext") == 0)
        kernel->text_start = kernel->text_start ? kernel->text_start : address;
    else if (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0)
        kernel->text_end = MAX(kernel->text_end, address);
    else
        return text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
    return true;
}

/* Padding in front of functions, which is half of some kernels' symbols, and aarch64's marks. */
static bool is_filler(const char *name)
{
    return name[0] == '$' || strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0;
}

/* Takes "ADDRESS TYPE NAME [MODULE]". False if the line shows that addresses are hidden. */
static bool take_line(struct kallsyms *kernel, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (rest[0] != ' ' || rest[1] == '\0' || rest[2] != ' ')
        return true;
    char type = rest[1];
    char *name = rest + 3;
    name[strcspn(name, "\t \r\n")] = '\0';
    if (note_boundary(kernel, name, address))
        return address != 0;
    if (!strchr("tTwW", type) || address == 0 || !name[0] || is_filler(name))
        return true;
    uint16_t binding = type == 't' ? SYMBOL_IS_LOCAL : type == 'T' ? 0 : SYMBOL_IS_WEAK;
    symbol_table_add(&kernel->table,
                     (struct symbol){address, name, LARGEST_FUNCTION, SYMBOL_FUNCTION,
                                     binding | SYMBOL_SIZE_IS_GUESSED});
    return true;
}

enum kallsyms_result kallsyms_read(struct kallsyms *kernel, int descriptor)
{
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (!file) {
        file_close(&descriptor);
        return KALLSYMS_MISSING;
    }
    /* stdio would read /proc a kilobyte at a time. */
    char block[16 * 1024];
    setvbuf(file, block, _IOFBF, sizeof block);
    char line[LONGEST_LINE];
    bool visible = true;
    for (size_t count = 0; visible && count < MOST_SYMBOLS && fgets(line, sizeof line, file);
         count++)
        visible = take_line(kernel, line);
    fclose(file);
    symbol_table_sort(&kernel->table);
    if (!visible)
        return KALLSYMS_HIDDEN;
    return kernel->table.symbols.count > 0 ? KALLSYMS_READ : KALLSYMS_MISSING;
}

enum kallsyms_result kallsyms_read_running(struct kallsyms *kernel)
{
    return kallsyms_read(kernel, open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
}

const char *kallsyms_explain(enum kallsyms_result result)
{
    if (result == KALLSYMS_HIDDEN)
        return "kernel addresses are hidden, so kernel code shows as [kernel]; run as root with "
               "kernel.kptr_restrict below 2, or: sysctl kernel.kptr_restrict=0 "
               "kernel.perf_event_paranoid=1";
    return "/proc/kallsyms cannot be read, so kernel code shows as [kernel]; it needs a kernel "
           "with CONFIG_KALLSYMS and, in a container, an unmasked /proc";
}

bool kallsyms_from_image(struct kallsyms *kernel, const struct elf_file *image)
{
    symbol_table_load(&kernel->table, image, SYMBOL_FUNCTION);
    VEC_EACH (symbol, &kernel->table.symbols)
        note_boundary(kernel, symbol->name, symbol->address);
    if (kernel->text_end == 0 && kernel->table.symbols.count > 0)
        kernel->text_end = VEC_LAST(&kernel->table.symbols).address;
    return kernel->text_start != 0;
}

void kallsyms_free(struct kallsyms *kernel)
{
    symbol_table_free(&kernel->table);
    *kernel = (struct kallsyms){0};
}

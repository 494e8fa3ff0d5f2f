#include "support/made_up_machine.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char *const files[][2] = {
    {"cpu/type", "4"},
    {"cpu/format/event", "config:0-7,32-35"},
    {"cpu/format/umask", "config:8-15"},
    {"cpu/format/inv", "config:23"},
    {"cpu/format/ldlat", "config1:0-15"},
    {"cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {"cpu_atom/type", "10"},
    {"power/type", "9"},
    {"power/cpumask", "0,8"},
    {"power/format/event", "config:0-7"},
    {"power/events/energy-pkg", "event=0x02"},
    {"power/events/energy-pkg.scale", "0.25"},
    {"power/events/energy-pkg.unit", "Joules"},
    {"available_events", "syscalls:sys_enter_write\nsched:sched_switch\nsyscalls:sys_enter_read"},
    {"events/sched/sched_switch/id", "300"},
    {"events/sched/sched_switch/format", "name: sched_switch"},
    {"events/syscalls/sys_enter_read/id", "400"},
    {"events/syscalls/sys_enter_write/id", "401"},
    {"uprobe_events", ""},
};

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_folder(int status, void *folder)
{
    (void)status;
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

static void write_file(const char *folder, const char *name, const char *text)
{
    char *path = xasprintf("%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    fprintf(file, "%s\n", text);
    fclose(file);
    free(path);
}

const char *made_up_machine_create(void)
{
    char *folder = xstrdup(P_tmpdir "/stacktop-machine-XXXXXX");
    if (!mkdtemp(folder))
        abort();
    on_exit(remove_folder, folder);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_file(folder, files[i][0], files[i][1]);
    return folder;
}

struct event_list made_up_machine_events(const char *folder)
{
    return (struct event_list){.pmu_folder = folder, .tracefs.folder = folder};
}

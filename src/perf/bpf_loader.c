#include "perf/bpf_loader.h"

#ifdef HAVE_LIBBPF

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

static int set_constants(struct bpf_object *object, struct bpf_image image)
{
    if (!image.constants)
        return 0;
    struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata");
    return map ? bpf_map__set_initial_value(map, image.constants, image.constants_size) : -ENOENT;
}

struct bpf_object *bpf_loader_open(struct bpf_image image, struct error *error)
{
    /* libbpf would write the verifier's log over the screen. */
    libbpf_set_print(NULL);
    struct bpf_object *object = bpf_object__open_mem(image.bytes, image.size, NULL);
    int number = object ? -set_constants(object, image) : errno;
    if (number == 0)
        number = -bpf_object__load(object);
    if (number == 0)
        return object;
    bpf_object__close(object);
    if (number == EPERM)
        (void)FAIL(error, "BPF needs CAP_BPF and CAP_PERFMON; use sudo");
    else
        (void)FAIL(error, "the kernel refuses the BPF program (%s); use a newer one with BTF",
                   strerror(number));
    return NULL;
}

int bpf_loader_program(const struct bpf_object *object, const char *name)
{
    const struct bpf_program *program = bpf_object__find_program_by_name(object, name);
    return program ? bpf_program__fd(program) : -1;
}

int bpf_loader_map(const struct bpf_object *object, const char *name)
{
    return bpf_object__find_map_fd_by_name(object, name);
}

bool bpf_loader_put(const struct bpf_object *object, const char *map, const void *key,
                    const void *value)
{
    return bpf_map_update_elem(bpf_loader_map(object, map), key, value, BPF_ANY) == 0;
}

void bpf_loader_close(struct bpf_object *object)
{
    bpf_object__close(object);
}

#else

struct bpf_object *bpf_loader_open(struct bpf_image image, struct error *error)
{
    (void)image;
    (void)FAIL(error, "this build has no BPF; install libbpf-dev and clang, and build again");
    return NULL;
}

int bpf_loader_program(const struct bpf_object *object, const char *name)
{
    (void)object, (void)name;
    return -1;
}

int bpf_loader_map(const struct bpf_object *object, const char *name)
{
    (void)object, (void)name;
    return -1;
}

bool bpf_loader_put(const struct bpf_object *object, const char *map, const void *key,
                    const void *value)
{
    (void)object, (void)map, (void)key, (void)value;
    return false;
}

void bpf_loader_close(struct bpf_object *object)
{
    (void)object;
}

#endif

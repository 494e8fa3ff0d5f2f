/*
 * Loads a BPF object that the build has compiled from NAME.bpf.c into NAME.bpf.inc, a list of
 * bytes. The .inc file exists only with HAVE_LIBBPF; without it, loading fails with the reason.
 */
#ifndef STACKTOP_PERF_BPF_LOADER_H
#define STACKTOP_PERF_BPF_LOADER_H

#include "base/error.h"

#include <stddef.h>

struct bpf_object;

struct bpf_image {
    const void *bytes;
    size_t size;
    const void *constants; /* the values of all its `const volatile` variables, or NULL */
    size_t constants_size;
};

/* Creates the maps and verifies the programs. NULL on failure. Nothing is attached. */
struct bpf_object *bpf_loader_open(struct bpf_image image, struct error *error);

/* The descriptor of a program or a map, which the object owns; negative if there is none. */
int bpf_loader_program(const struct bpf_object *object, const char *name);
int bpf_loader_map(const struct bpf_object *object, const char *name);

/* Stores an entry in a map. Sets errno. */
bool bpf_loader_put(const struct bpf_object *object, const char *map, const void *key,
                    const void *value);

/* Takes NULL. */
void bpf_loader_close(struct bpf_object *object);

#endif

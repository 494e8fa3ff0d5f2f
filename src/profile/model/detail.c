#include "profile/model/detail.h"

static uint32_t name_id(struct thread_table *table, const char *name)
{
    return intern_add(&table->names, name ? name : "", name ? strnlen(name, LIMIT_NAME_BYTES) : 0);
}

thread_id threads_add(struct thread_table *table, const struct thread_record *thread)
{
    uint32_t name = name_id(table, thread->name);
    uint32_t process = name_id(table, thread->process);
    uint32_t command = name_id(table, thread->command);
    uint32_t key[] = {thread->pid,
                      thread->tid,
                      name,
                      process,
                      command,
                      thread->parent,
                      (uint32_t)thread->started,
                      (uint32_t)(thread->started >> 32)};
    thread_id id = intern_add(&table->keys, key, sizeof key);
    if (id > table->threads.count)
        VEC_PUSH(&table->threads,
                 (struct thread_record){id, thread->pid, thread->tid,
                                        intern_text(&table->names, name),
                                        intern_text(&table->names, process), thread->parent,
                                        thread->started, intern_text(&table->names, command)});
    return id;
}

const struct thread_record *threads_get(const struct thread_table *table, thread_id thread)
{
    static const struct thread_record none = {.name = "", .process = "", .command = ""};
    return thread > 0 ? &table->threads.items[thread - 1] : &none;
}

size_t threads_bytes(const struct thread_table *table)
{
    return table->threads.capacity * sizeof(struct thread_record) + intern_bytes(&table->names) +
           intern_bytes(&table->keys);
}

void threads_free(struct thread_table *table)
{
    VEC_FREE(&table->threads);
    intern_free(&table->names);
    intern_free(&table->keys);
}

static uint64_t map_key(const struct cell *cell)
{
    return (uint64_t)cell->stack << 32 | cell->thread;
}

/* These two give the id plus 1, or 0. */
static cell_id first_cell(const struct cell_table *table, stack_id stack)
{
    return stack < table->first_of_stack.count ? table->first_of_stack.items[stack] : 0;
}

static cell_id find(const struct cell_table *table, const struct cell *key)
{
    cell_id first = first_cell(table, key->stack);
    if (first == 0)
        return 0;
    const struct cell *cell = &table->cells.items[first - 1];
    if (cell->thread == key->thread && cell->event == key->event)
        return first;
    return map_get(&table->others, map_key(key), key->event);
}

bool cells_has(const struct cell_table *table, const struct cell *key)
{
    return find(table, key) != 0;
}

void cells_prefetch(const struct cell_table *table, const struct cell *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        cell_id first = first_cell(table, keys[i].stack);
        if (first != 0) {
            __builtin_prefetch(&table->cells.items[first - 1].stack);
            __builtin_prefetch(&table->cells.items[first - 1].sum.count);
        }
    }
}

const struct cell *cells_find(const struct cell_table *table, const struct cell *key)
{
    cell_id found = find(table, key);
    return found ? &table->cells.items[found - 1] : NULL;
}

cell_id cells_add(struct cell_table *table, const struct cell *more)
{
    cell_id found = find(table, more);
    if (found != 0) {
        amount_add(&table->cells.items[found - 1].sum, more->sum);
        return found - 1;
    }
    VEC_PUSH(&table->cells, *more);
    cell_id count = (cell_id)table->cells.count;
    VEC_EXTEND(&table->first_of_stack, (size_t)more->stack + 1);
    if (table->first_of_stack.items[more->stack] == 0)
        table->first_of_stack.items[more->stack] = count;
    else
        map_put(&table->others, map_key(more), more->event, count);
    return count - 1;
}

/* The memory that the table holds. */
static size_t cells_bytes(const struct cell_table *table)
{
    return table->cells.capacity * sizeof(struct cell) +
           table->first_of_stack.capacity * sizeof(cell_id) + map_bytes(&table->others);
}

/* Releases the memory and leaves the table empty. */
static void cells_free(struct cell_table *table)
{
    VEC_FREE(&table->cells);
    VEC_FREE(&table->first_of_stack);
    map_free(&table->others);
}

void detail_init(struct detail *detail)
{
    locations_init(&detail->locations);
    trie_reset(&detail->stacks);
}

size_t detail_bytes(const struct detail *detail)
{
    return locations_bytes(&detail->locations) + threads_bytes(&detail->threads) +
           trie_bytes(&detail->stacks) + cells_bytes(&detail->cells) + detail->log.bytes;
}

void detail_free(struct detail *detail)
{
    locations_free(&detail->locations);
    threads_free(&detail->threads);
    trie_free(&detail->stacks);
    cells_free(&detail->cells);
    sample_log_free(&detail->log);
}

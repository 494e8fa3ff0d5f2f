#include "support/worlds.h"

#include "support/unit.h"

enum {
    ADDRESSES = 10,
    FUNCTIONS = 6,
};

static const char *const names[FUNCTIONS] = {"a", "b", "c", "d", "e", "f"};
static const char *const thread_names[] = {"boss", "worker", "helper"};

uint32_t world_draw(struct world *world, uint32_t bound)
{
    return (uint32_t)random_below(&world->seed, bound);
}

struct world world_new(uint64_t round)
{
    struct world world = {feeding_start(0), random_seed(round), 1000};
    feeding_time_event(&world.feeding, EVENT_CPU);
    feeding_time_event(&world.feeding, EVENT_WAIT);
    emit_module_path(&world.feeding.emitter, MODULE_FILE, "/bin/app");
    emit_module_path(&world.feeding.emitter, MODULE_FILE, "/lib/libx");
    emit_module_path(&world.feeding.emitter, MODULE_KERNEL, "[kernel]");
    emit_record(&world.feeding.emitter, &(struct record){RECORD_TICK, .tick = {1}});
    return world;
}

static void add_names(struct world *world)
{
    struct frame frames[] = {
        {names[world_draw(world, FUNCTIONS)], "x.c", world_draw(world, 3)},
        {names[world_draw(world, FUNCTIONS)], "x.h", world_draw(world, 3), FRAME_INLINED},
    };
    struct names_record record = {1 + world_draw(world, 3),
                                  world_draw(world, ADDRESSES),
                                  NAME_SYMBOL,
                                  {frames, 1 + world_draw(world, 2)}};
    emit_record(&world->feeding.emitter, &(struct record){RECORD_NAMES, .names = record});
}

static void add_sample(struct world *world)
{
    struct emitter *emitter = &world->feeding.emitter;
    struct sample_record sample = {1 + world_draw(world, 2), .weight = 1 + world_draw(world, 90),
                                   .count = 1};
    uint32_t tid = 1 + world_draw(world, 4);
    sample.thread =
        emit_thread(emitter, (struct thread_record){0, tid / 2, tid, thread_names[tid % 3]});
    sample.time = (world->time += world_draw(world, 10)) - world_draw(world, 20);
    if (world_draw(world, 10) == 0)
        sample.stack = emit_stack(emitter, 0, emit_marker(emitter, MARKER_TRUNCATED));
    for (uint32_t depth = world_draw(world, 6); depth > 0; depth--) {
        location_id location =
            emit_address(emitter, 1 + world_draw(world, 3), world_draw(world, ADDRESSES));
        sample.stack = emit_stack(emitter, sample.stack, location);
    }
    if (sample.event == 2)
        sample.stack = emit_stack(emitter, sample.stack, emit_marker(emitter, MARKER_WAIT("lock")));
    emit_sample(emitter, sample);
}

void world_grow(struct world *world, uint32_t samples)
{
    for (uint32_t i = 0; i < samples; i++)
        add_sample(world);
    for (uint32_t i = world_draw(world, 40); i > 0; i--)
        add_names(world);
    if (world_draw(world, 3) == 0)
        emit_epoch(&world->feeding.emitter);
}

void world_draw_toggles(struct world *world, struct query *query)
{
    query->hide_kernel = world_draw(world, 3) == 0;
    query->hide_user = world_draw(world, 5) == 0;
    query->hide_inlined = world_draw(world, 3) == 0;
    query->group = world_draw(world, 2) ? world_draw(world, 2 * GROUP_LINE) : 0;
    if (world_draw(world, 3) == 0)
        query_add_filter(query,
                         (struct filter){FILTER_LEAVE_OUT, names[world_draw(world, FUNCTIONS)]});
    if (world_draw(world, 3) == 0)
        query_add_filter(query, (struct filter){FILTER_FOLD_RECURSION});
    if (world_draw(world, 3) == 0)
        query_add_filter(query, (struct filter){FILTER_FOLD_MODULE, "libx"});
}

struct query world_draw_query(struct world *world)
{
    static const struct filter selective[] = {
        {FILTER_TIDS, "1,3"},    {FILTER_PIDS, "1"},  {FILTER_THREAD_NAMES, "worker"},
        {FILTER_MODULES, "app"}, {FILTER_FOCUS, "a"}, {FILTER_DROP, "c"},
        {FILTER_HIDE_IDLE},
    };
    struct query query = {.mode = world_draw(world, MODE_WALL + 1)};
    if (world_draw(world, 2))
        query.range = (struct time_range){world_draw(world, 1500), 1500 + world_draw(world, 2000)};
    query.window = world_draw(world, 2) * world_draw(world, 15000);
    for (uint32_t i = world_draw(world, 3); i > 0; i--)
        query_add_filter(&query, selective[world_draw(world, COUNT_OF(selective))]);
    world_draw_toggles(world, &query);
    return query;
}

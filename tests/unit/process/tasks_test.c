/* The process model: its slots, and what it reads of this very process. */
#include "process/target_symbol.h"
#include "support/unit.h"
#include "unwind/walk.h"

#include <ucontext.h>
#include <unistd.h>

static void count_release(struct task_slot *slot, void *state)
{
    (void)slot;
    ++*(int *)state;
}

TEST(a_thread_keeps_its_state_until_it_is_forgotten)
{
    struct tasks tasks = {.modules.system = &recorded_system};
    struct task_slot slot = {count_release}, other = {count_release};
    int released = 0, other_released = 0;
    struct thread *thread = tasks_find(&tasks, 10, 11);
    task_set_state(&thread->states, &slot, &released);
    task_set_state(&thread->states, &other, &other_released);
    tasks_release_slot(&tasks, &other);
    assert_null(task_state(&thread->states, &other));
    tasks_exit(&tasks, 11);
    tasks_sweep(&tasks);
    assert_ptr_equal(task_state(&thread->states, &slot), &released);
    tasks_sweep(&tasks);
    assert_null(tasks_known_thread(&tasks, 11));
    assert_true(released == 1 && other_released == 1);
    tasks_free(&tasks);
}

TEST(a_process_loses_its_state_at_exec_and_does_not_pass_it_on)
{
    struct tasks tasks = {.modules.system = &recorded_system};
    struct task_slot slot = {count_release};
    int released = 0;
    struct thread *thread = tasks_find(&tasks, 10, 10);
    task_set_state(&thread->process->states, &slot, &released);
    tasks_fork(&tasks, &(struct task_birth){20, 20, .parent_pid = 10, .parent_tid = 10});
    assert_null(task_state(&tasks_known_thread(&tasks, 20)->process->states, &slot));
    tasks_exec(&tasks, thread);
    assert_int_equal(released, 1);
    tasks_free(&tasks);
    assert_int_equal(released, 1);
}

static volatile int sought_variable = 1;

TEST(a_variable_is_found_where_it_lies)
{
    struct target_images images = {0};
    struct image_query query = image_query_parse("sought_variable");
    image_symbols found = {0};
    target_images_add_process(&images, getpid());
    assert_true(target_images_find(&images, &query, SYMBOL_DATA, &found, &(struct error){0}));
    assert_true(found.count == 1 && found.items[0].image->is_program && sought_variable);
    assert_int_equal(found.items[0].symbol.address + found.items[0].image->bias,
                     (uintptr_t)&sought_variable);
    VEC_FREE(&found);
    target_images_free(&images);
}

#ifdef __x86_64__
enum {
    DEPTH = 4
};

struct descent {
    struct unwinder unwinder;
    struct walk_input input;
    uint64_t frame_pointers[DEPTH]; /* leaf first */
    uint64_t stack_end;
};

/* NOLINTNEXTLINE(misc-no-recursion): each level is a frame to check */
__attribute__((noinline)) static void descend(struct descent *descent, size_t level)
{
    if (level > 0) {
        descend(descent, level - 1);
    } else {
        ucontext_t context;
        getcontext(&context);
        const greg_t *values = context.uc_mcontext.gregs;
        uint64_t sp = (uint64_t)values[REG_RSP];
        size_t size = descent->stack_end - sp;
        void *copy = xmalloc(size);
        assert_int_equal(proc_read_memory(getpid(), sp, copy, size), size);
        struct walk_input *input = &descent->input;
        input->registers.pc = (uint64_t)values[REG_RIP];
        registers_set(&input->registers, input->arch->registers.stack_pointer, sp);
        registers_set(&input->registers, input->arch->registers.frame_pointer,
                      (uint64_t)values[REG_RBP]);
        input->stack = (struct stack_copy){sp, cursor_over(copy, size), sizeof sp};
        unwind_stack(&descent->unwinder, input);
        free(copy);
    }
    descent->frame_pointers[level] = (uintptr_t)__builtin_frame_address(0);
}

static void check_frames(struct code_map *code, bool libunwind_only)
{
    struct descent descent = {.unwinder.libunwind_only = libunwind_only,
                              .input = {&arch_x86_64, code},
                              .stack_end = (uintptr_t)__builtin_frame_address(0)};
    descend(&descent, DEPTH - 1);
    assert_in_range(descent.unwinder.frames.count, DEPTH + 1, SIZE_MAX);
    const struct walked_frame *frames = descent.unwinder.frames.items;
    assert_int_equal(frames[0].sp, descent.input.stack.base);
    for (size_t i = 0; i < DEPTH; i++) {
        assert_int_equal(frames[i].fp, descent.frame_pointers[i]);
        assert_int_equal(frames[i + 1].sp, descent.frame_pointers[i] + 2 * sizeof(uint64_t));
    }
    unwinder_free(&descent.unwinder);
}
#endif

TEST(walked_frames_have_their_stack_and_frame_pointers)
{
#ifdef __x86_64__
    struct tasks tasks = {.modules.system = &live_system};
    struct code_map *code = &tasks_read_process(&tasks, (uint32_t)getpid())->space.code;
    check_frames(code, false);
    check_frames(code, true);
    tasks_free(&tasks);
#else
    SKIP_BECAUSE("it reads the registers of x86-64");
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_keeps_its_state_until_it_is_forgotten),
        cmocka_unit_test(a_process_loses_its_state_at_exec_and_does_not_pass_it_on),
        cmocka_unit_test(a_variable_is_found_where_it_lies),
        cmocka_unit_test(walked_frames_have_their_stack_and_frame_pointers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Judges the rules that are derived from machine code against the unwind tables.
 * Usage: derived COMMAND [ARGUMENT]...   walks the same samples with the tables and without any
 *        derived --file ELF              compares the rules of a file, of any known machine
 * With --list first, it also prints where they differ.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/code/flow_step.h"
#include "support/raw_samples.h"

#include <stdio.h>

enum {
    FREQUENCY = 999,
    MOST_SAMPLES = 3000,
    MOST_FUNCTIONS = 2000,
};

enum verdict {
    RIGHT,
    CUT,
    WRONG,
    VERDICT_COUNT,
};

struct score {
    bool lists;
    uint64_t counts[VERDICT_COUNT];
    uint64_t spent;
};

struct trial {
    struct raw_replay with_tables;
    struct raw_replay without_tables;
    struct elf_file *empty; /* whose tables stand in for every file's */
    struct call_chain truth;
    struct call_chain derived;
    struct score score;
};

static void print_score(const char *what, const struct score *score)
{
    uint64_t total = score->counts[RIGHT] + score->counts[CUT] + score->counts[WRONG];
    double each = 100 / (double)MAX(total, 1);
    printf("%7ju %s: %.2f%% right, %.2f%% cut, %.3f%% wrong (%ju), %.1f us each\n",
           (uintmax_t)total, what, (double)score->counts[RIGHT] * each,
           (double)score->counts[CUT] * each, (double)score->counts[WRONG] * each,
           (uintmax_t)score->counts[WRONG], (double)score->spent * each / 1e5);
}

static void take_tables_away(struct trial *trial, const struct perf_record *record)
{
    struct tasks *tasks = ingest_tasks(trial->without_tables.ingest);
    VEC_EACH (mapping, &tasks_find(tasks, record->pid, record->tid)->process->space.mappings) {
        struct loaded_file *file =
            mapping->module ? modules_file(&tasks->modules, mapping->module) : NULL;
        if (file && file->cfi && cfi_functions(file->cfi)->count > 0) {
            cfi_free(file->cfi);
            file->cfi = cfi_new(trial->empty, file->arch->registers);
        }
    }
}

static void list_place(struct trial *trial, const struct perf_record *record, enum verdict verdict,
                       size_t depth)
{
    struct tasks *tasks = ingest_tasks(trial->without_tables.ingest);
    struct code_place place = trial->derived.places.items[depth];
    VEC_EACH (mapping, &tasks_find(tasks, record->pid, record->tid)->process->space.mappings)
        if (mapping->module && mapping->module->record.id == place.module)
            printf("%s %s %jx\n", verdict == CUT ? "cut" : "wrong", mapping->module->record.path,
                   (uintmax_t)place.address);
}

static void walk_with_tables(struct raw_replay *replay, const struct perf_record *record)
{
    ingest_unwind(replay->ingest, record, &CONTAINER_OF(replay, struct trial, with_tables)->truth);
}

/* A stack is wrong if it has a false frame, or claims to be complete and is not. */
static void walk_without_tables(struct raw_replay *replay, const struct perf_record *record)
{
    struct trial *trial = CONTAINER_OF(replay, struct trial, without_tables);
    const struct call_chain *truth = &trial->truth, *derived = &trial->derived;
    if (truth->truncated || truth->places.count == 0)
        return;
    take_tables_away(trial, record);
    uint64_t start = clock_now();
    ingest_unwind(replay->ingest, record, &trial->derived);
    trial->score.spent += clock_now() - start;
    size_t same = 0;
    while (same < MIN(truth->places.count, derived->places.count) &&
           truth->places.items[same].address == derived->places.items[same].address)
        same++;
    enum verdict verdict = same < derived->places.count  ? WRONG
                           : derived->truncated          ? CUT
                           : same == truth->places.count ? RIGHT
                                                         : WRONG;
    trial->score.counts[verdict]++;
    if (trial->score.lists && verdict != RIGHT && same > 0)
        list_place(trial, record, verdict, same - 1);
}

static int judge_samples(char *const command[], bool lists)
{
    static const Elf64_Ehdr header = {
        {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}};
    struct raw_samples samples;
    if (!raw_samples_take(&samples, command, FREQUENCY, MOST_SAMPLES)) {
        fputs("derived: the kernel refuses to sample; run stacktop doctor\n", stderr);
        return 1;
    }
    struct trial trial = {.with_tables.visit = walk_with_tables,
                          .without_tables.visit = walk_without_tables,
                          .empty = elf_file_from_memory(&header, sizeof header),
                          .score.lists = lists};
    raw_replay_open(&trial.with_tables, &samples, false);
    raw_replay_open(&trial.without_tables, &samples, false);
    for (struct cursor rest = cursor_over(samples.records.bytes, samples.records.size);
         rest.left > 0;) {
        struct perf_event_header head;
        memcpy(&head, rest.at, sizeof head);
        struct cursor record = cursor_slice(&rest, head.size);
        ingest_record(trial.with_tables.ingest, record);
        ingest_record(trial.without_tables.ingest, record);
    }
    print_score("stacks", &trial.score);
    raw_replay_close(&trial.with_tables);
    raw_replay_close(&trial.without_tables);
    elf_file_close(trial.empty);
    VEC_FREE(&trial.truth.places);
    VEC_FREE(&trial.derived.places);
    buffer_free(&samples.records);
    return 0;
}

/* Rules that count from different registers cannot be compared without a running thread. */
static void judge_rule(struct loaded_file *file, struct resumption place, struct score *score)
{
    struct cfi_rule truth = cfi_rule_at(file->cfi, place.address - place.follows_call);
    if (truth.kind != CFI_FROM_SP && truth.kind != CFI_FROM_FP)
        return;
    uint64_t start = clock_now();
    struct cfi_rule rule = derived_rule_at(loaded_file_derived_rules(file), place);
    score->spent += clock_now() - start;
    if (rule.kind != CFI_NONE && rule.kind != truth.kind)
        return;
    bool both_save = rule.flags & truth.flags & CFI_SAVES_RETURN;
    bool agrees = rule.cfa_offset == truth.cfa_offset &&
                  (!both_save || rule.return_offset == truth.return_offset);
    enum verdict verdict = rule.kind == CFI_NONE ? CUT : agrees ? RIGHT : WRONG;
    score->counts[verdict]++;
    if (score->lists && verdict != RIGHT)
        printf("%s %jx: %d, not %d\n", verdict == CUT ? "cut" : "wrong", (uintmax_t)place.address,
               rule.cfa_offset, truth.cfa_offset);
}

static void judge_function(struct loaded_file *file, struct cfi_function function,
                           struct score *instructions, struct score *calls)
{
    for (uint64_t at = function.start; at < function.end;) {
        uint8_t code[16];
        size_t size = loaded_file_read(file, at, code, sizeof code);
        struct flow_step step = flow_step_read(file->elf->machine, cursor_over(code, size), at);
        if (step.kind == STEP_UNKNOWN)
            return;
        if (step.kind != STEP_PADDING)
            judge_rule(file, (struct resumption){at}, instructions);
        at += step.size;
        if (step.kind == STEP_CALL)
            judge_rule(file, (struct resumption){at, true, step.target}, calls);
    }
}

static int judge_file(const char *path, bool lists)
{
    struct elf_file *elf = elf_file_open(FILE_OWN_ROOT, path);
    struct loaded_file *file = elf ? loaded_file_new(elf) : NULL;
    bool is_known = file && loaded_file_derived_rules(file);
    if (is_known) {
        struct score instructions = {lists}, calls = {lists};
        const cfi_function_list *functions = cfi_functions(file->cfi);
        for (size_t i = 0; i < functions->count; i += functions->count / MOST_FUNCTIONS + 1)
            judge_function(file, functions->items[i], &instructions, &calls);
        print_score("instructions", &instructions);
        print_score("calls", &calls);
    } else {
        fprintf(stderr, "derived: %s is no ELF file of x86-64 or aarch64\n", path);
    }
    loaded_file_free(file);
    return !is_known;
}

int main(int count, char **arguments)
{
    bool lists = count > 1 && text_equal(arguments[1], "--list");
    char **rest = arguments + 1 + lists;
    if (!rest[0]) {
        fputs("usage: derived [--list] {COMMAND [ARGUMENT]... | --file ELF}\n", stderr);
        return 2;
    }
    return text_equal(rest[0], "--file") && rest[1] ? judge_file(rest[1], lists)
                                                    : judge_samples(rest, lists);
}

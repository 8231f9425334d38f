// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Which wait and which account a task's time belongs to, where marks on its functions tell.
#pragma once

#include "slots.h"

static __always_inline void keep_wait(struct task_state *task, u32 wait, u64 began, u64 ended)
{
    struct sleep *kept = began && !controls.statements_shed ? next_sleep(task) : NULL;
    if (kept)
        *kept = (struct sleep){.start = began, .wait = wait, .place = PLACE_WAIT, .wake.at = ended};
}

// It did not go on.
static __always_inline void keep_paused_wait(struct visit *visit)
{
    struct standing *standing = &visit->task->marked.standing;
    keep_wait(visit->task, visit->plan->marks.renewed_wait, standing->paused_began, standing->paused_at);
    standing->paused_began = 0;
}

static __always_inline void end_call(struct visit *visit)
{
    struct task_state *task = visit->task;
    keep_paused_wait(visit);
    report_or_carry(visit, REASON_CALL_END);
    task->call_start = task->since;
    task->marked.statement = 0;
    // A text's stamp is new for each execution, and a handle's is not.
    if (!visit->plan->marks.text_at)
        task->marked.announced = 0;
}

// A call's time so far goes to the first statement that it is seen in.
static __always_inline void look_at_statement(struct visit *visit)
{
    struct marked_state *marked = &visit->task->marked;
    struct statement now = {};
    if (marked->standing.holds_statement)
        return;
    if (!controls.statements_shed)
        now = read_statement(&visit->plan->marks, &marked->standing);
    if (!visit->plan->marks.text_at && marked->statement && now.stamp != marked->statement) {
        visit->contents = LEAVES_STATEMENT;
        report_or_carry(visit, REASON_PROGRESS);
        visit->contents = marked->announced = 0;
    }
    marked->statement = now.stamp;
    marked->source = now.source;
}

static __always_inline void begin_idle(struct visit *visit)
{
    struct marked_state *marked = &visit->task->marked;
    u64 session = marked->standing.session, transaction_at = visit->plan->marks.transaction_at;
    drop_waits(&marked->standing);
    marked->slot = WAIT_SLOTS;
    if (marked->standing.calling == CALLING_BETWEEN)
        return;
    marked->in_transaction = session && transaction_at && user_u32(session + transaction_at) & 1;
    marked->standing.calling = CALLING_BETWEEN;
    settle_cpu(visit->task);
    look_at_client(&visit->task->client);
    end_call(visit);
}

// The time so far is that of the session before.
static __always_inline void move_to_session(struct visit *visit, u64 session)
{
    struct task_state *task = visit->task;
    if (session != task->marked.standing.session) {
        visit->contents = LEAVES_STATEMENT;
        send_report(visit, REASON_PROGRESS);
        visit->contents = task->marked.statement = task->marked.announced = 0;
    }
    if (take_session(&visit->plan->marks, &task->marked.standing, session))
        task->flags |= TASK_IDENTITY_DUE;
}

static __always_inline void begin_wait(struct visit *visit, u32 word)
{
    struct marked_state *marked = &visit->task->marked;
    look_at_statement(visit);
    if (is_idle_wait(&visit->plan->marks, word)) {
        begin_idle(visit);
        marked->standing.idle_wait = word;
        marked->idle_waits++;
    } else if (word) {
        push_wait(&marked->standing, word, visit->task->since);
        if (!resume_wait(&visit->plan->marks, &marked->standing))
            keep_paused_wait(visit);
        marked->slot = note_progress(visit, word);
    }
}

static __always_inline void end_wait(struct visit *visit, u32 word)
{
    struct task_state *task = visit->task;
    struct standing *standing = &task->marked.standing;
    if (is_idle_wait(&visit->plan->marks, word)) {
        drop_waits(standing);
        standing->calling = CALLING_IN_CALL;
    } else if (unwind_to(standing, word)) {
        u64 slot = note_progress(visit, standing->waits[0]);
        if (slot < WAIT_SLOTS && !(standing->slept & 1))
            task->waits[at_most(slot, WAIT_SLOTS - 1)].samples++;
        if (!pause_wait(&visit->plan->marks, standing, task->since))
            keep_wait(task, standing->waits[0], standing->began[0], task->since);
        pop_wait(standing);
    }
    task->marked.slot = slot_for(task, standing->waits[0]);
}

static __always_inline void tell_parse(struct visit *visit, u64 text, u32 length)
{
    struct scratch *scratch = visit->scratch;
    scratch->report = (struct report){.end = visit->task->since, .reason = REASON_PARSE};
    scratch->size = sizeof(struct report);
    if (length <= LONG_BYTES && append_bytes(scratch, TAG_TEXT, text, at_most(length, LONG_BYTES)))
        send_scratch(visit->context, scratch);
}

static __always_inline void act_on_mark(struct visit *visit, u64 *registers, u32 action)
{
    struct task_state *task = visit->task;
    struct marked_state *marked = &task->marked;
    marks_t *marks = &visit->plan->marks;
    if (action == ACTION_BEGIN_WAIT || action == ACTION_END_WAIT) {
        u32 word = word_at_mark(marks, action, registers);
        u64 session = session_at_mark(marks, &marked->standing, action, registers, word);
        if (session != marked->standing.session || is_idle_wait(marks, word))
            move_to_session(visit, session);
        action == ACTION_BEGIN_WAIT ? begin_wait(visit, word) : end_wait(visit, word);
    } else if (action == ACTION_BEGIN_CALL) {
        move_to_session(visit, session_at_mark(marks, &marked->standing, action, registers, 0));
        if (take_command(&marked->standing, OPERAND(marks, action, 0, registers)))
            task->flags |= TASK_IDENTITY_DUE;
        if (marked->standing.calling == CALLING_NO_CLIENT) {
            task->call_start = task->since;
            task->client = (struct client){.peer.serial = task->client.peer.serial + 1};
        }
        marked->standing.calling = CALLING_IN_CALL;
    } else if (action == ACTION_PARSE) {
        if (!controls.statements_shed)
            tell_parse(visit, OPERAND(marks, action, 0, registers), OPERAND(marks, action, 1, registers));
        look_at_statement(visit);
        marked->parses++;
        marked->slot = slot_for(task, marked->standing.waits[0]);
    } else if (action == ACTION_HOLD_STATEMENT) {
        look_at_statement(visit);
        marked->standing.holds_statement = marked->statement;
        marked->slot = slot_for(task, marked->standing.waits[0]);
    } else if (marked->standing.session) {
        marked->standing.holds_statement = false;
        look_at_statement(visit);
        // The call may have changed its user or database.
        if (take_session(marks, &marked->standing, marked->standing.session))
            task->flags |= TASK_IDENTITY_DUE;
        if (action == ACTION_END_CALL) {
            begin_idle(visit);
            return;
        }
        if (action == ACTION_LEAVE)
            visit->contents = LEAVES_STATEMENT;
        end_call(visit);
        if (action == ACTION_LEAVE) {
            marked->standing = (struct standing){};
            task->client = (struct client){.peer.serial = task->client.peer.serial};
            marked->slot = WAIT_SLOTS;
            task->flags |= TASK_IDENTITY_DUE;
        }
    }
    marked->standing.has_met_mark = true;
}

static __always_inline u32 file_operation(struct pt_regs *registers)
{
    u64 number = syscall_number(registers);
    return number < SYSCALLS ? settings.file_operations[at_most(number, SYSCALLS - 1)] : FILE_NONE;
}

// For the current task, which is going to sleep between calls. Gives the descriptor that it reads or polls,
// or -1.
VERIFIED_ONCE int awaited_descriptor(void)
{
    struct pt_regs *registers = user_registers();
    u64 number = syscall_number(registers), argument = first_argument(registers);
    u32 operation = file_operation(registers);
    if (operation == FILE_READ || operation == FILE_RECEIVE)
        return argument;
    int first = -1;
    bool polls = number < SYSCALLS && settings.syscall_places[at_most(number, SYSCALLS - 1)] == PLACE_POLL;
    return polls && read_user(&first, sizeof(first), argument) ? first : -1;
}

// For the current task, which is going to sleep.
VERIFIED_ONCE int reads_from_peer(void)
{
    struct pt_regs *registers = user_registers();
    u32 operation = file_operation(registers);
    if (operation != FILE_READ && operation != FILE_RECEIVE)
        return false;
    u32 type = type_of(file_at(first_argument(registers)));
    return type == S_IFSOCK || type == S_IFIFO;
}

// For the same. Gives 0 if it sleeps on no file.
VERIFIED_ONCE u32 file_wait(u32 plan_index)
{
    marks_t *marks = &controls.plans[plan_index & (PLANS - 1)].marks;
    struct pt_regs *registers = user_registers();
    u32 operation = file_operation(registers);
    if (operation == FILE_NONE || operation == FILE_RECEIVE)
        return 0;
    struct file *file = file_at(first_argument(registers));
    if (type_of(file) != S_IFREG && type_of(file) != S_IFDIR)
        return 0;
    u64 name[PATTERN_WORDS] = {};
    bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
    u32 log = matches(&marks->logs[0], name) ? 1 : matches(&marks->logs[1], name) ? 2 : 0;
    return FILE_WAITS + 3 * log + operation - FILE_READ;
}

// The recorder has taken the marks off, so no wait's end will be seen.
static __always_inline void follow_plan(struct visit *visit)
{
    struct marked_state *marked = &visit->task->marked;
    if (visit->plan->marks.has_marks ||
        !(marked->standing.has_met_mark | marked->standing.waits[0] | marked->standing.idle_wait))
        return;
    send_report(visit, REASON_PROGRESS);
    drop_waits(&marked->standing);
    marked->standing.has_met_mark = marked->standing.idle_wait = 0;
    marked->slot = WAIT_SLOTS;
    visit->task->flags |= TASK_IDENTITY_DUE;
}

// Until a thread meets a mark, only its sleeps tell whether it is between calls.
static __always_inline bool seems_idle(struct visit *visit)
{
    struct marked_state *marked = &visit->task->marked;
    if (!visit->plan->marks.idles_in_read)
        return marked->standing.session && marked->standing.calling == CALLING_IN_CALL && !marked->statement;
    if (marked->standing.calling == CALLING_BETWEEN && !marked->standing.idle_wait)
        marked->standing.calling = CALLING_IN_CALL;
    return reads_from_peer();
}

static __always_inline void begin_off_cpu(struct visit *visit, struct task_struct *current, bool blocks)
{
    struct task_state *task = visit->task;
    struct standing *standing = &task->marked.standing;
    if (!blocks) {
        task->slot = task->marked.slot;
        return;
    }
    follow_plan(visit);
    u32 timed = standing->waits[0], wait = timed;
    if (!timed || !standing->began[0])
        look_at_statement(visit);
    if (!timed && !standing->has_met_mark && seems_idle(visit))
        begin_idle(visit);
    if (!timed && standing->calling == CALLING_BETWEEN) {
        task->account = task->marked.in_transaction ? ACCOUNT_IDLE_IN_TRANSACTION : ACCOUNT_IDLE;
        if (!task->client.socket && standing->session) {
            meet_client(&task->client, awaited_descriptor());
            look_at_client(&task->client);
        }
        close_open_sums(task, task->account);
        if (!task->sums.carried_calls)
            task->sums.samples = 0;
        return;
    }
    if (!timed && visit->plan->marks.logs[0].masks[0])
        wait = file_wait(task->plan);
    bool explains = !controls.statements_shed;
    if (explains && is_lock_wait(visit->plan, wait))
        visit->contents = ENTERS_LOCK_WAIT;
    visit->announces = true;
    u64 slot = note_progress(visit, wait);
    task->slot = slot;
    task->marked.slot = timed ? slot : WAIT_SLOTS;
    if (explains)
        open_sleep(visit, current, wait);
    if (slot < WAIT_SLOTS && !(timed ? standing->slept & 1 : explains && task->sleep.resumes))
        task->waits[at_most(slot, WAIT_SLOTS - 1)].blocks++;
    if (timed)
        standing->slept |= 1;
}

static __always_inline void take_sample(struct visit *visit, struct task_struct *current)
{
    struct task_state *task = visit->task;
    follow_plan(visit);
    u32 wait = task->marked.standing.waits[0];
    if (!wait)
        look_at_statement(visit);
    visit->announces = true;
    task->marked.slot = note_progress(visit, wait);
    task->sums.samples += !wait;
    mark_sample(visit, current, wait);
}

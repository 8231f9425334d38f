// A server process, which does what its client asks.
//
// A command is `VERB NUMBER...|TEXT` and a NUL. A request is some commands and one more NUL, and its reply a
// line with the thread's id and the process's number.
#include "oracle.h"

#include <sys/syscall.h>

#define TCP_DRIVER 1413697536

static void burn(u64 microseconds)
{
    u64 end = cpu_time() + microseconds;
    // Reading the CPU time is a system call, so it is done seldom.
    for (u64 used = end - microseconds; used < end; used = cpu_time())
        for (u64 until = now() + end - used; now() < until;)
            ;
}

static void read_clocks(struct task *task)
{
    task->counts.cpu = cpu_time();
    task->counts.time = now();
}

static void begin_call(struct task *task)
{
    must(task->call_depth < MOST_DEPTH ? 0 : -1, "calls are nested too deeply");
    read_clocks(task);
    task->calls[task->call_depth++] = (struct call){task->counts, task->statement};
}

static void end_call(struct task *task, const char *phase, u64 rows)
{
    const struct call *call = &task->calls[--task->call_depth];
    read_clocks(task);
    trace_call(task, phase, &call->before, rows);
    // A call's misses do not count for its caller.
    task->counts.misses = call->before.misses;
    if (task->call_depth)
        set_statement(task, call[-1].statement);
    else if (!strcmp(phase, "CLOSE"))
        set_statement(task, NULL);
}

static void use_statement(struct task *task, u64 hash, u64 command, const char *text)
{
    if (*text) {
        find_statement(task, hash, text);
        trace_statement(task, command, text);
    } else {
        set_statement(task, NULL);
    }
    if (task->call_depth)
        task->calls[task->call_depth - 1].statement = task->statement;
}

static void get_blocks(struct task *task, bool is_current, u64 times)
{
    *(is_current ? &task->counts.current : &task->counts.consistent) += times;
    while (times--)
        announce_get(task, is_current);
}

static void repeat_wait(struct task *task, struct wait wait, u64 times)
{
    task->is_hurried = true;
    while (times--) {
        begin_wait(task, wait);
        end_wait(task);
    }
    task->is_hurried = false;
    fflush(task->trace);
}

// The numbers of these commands are p1, p2, p3, the object and one more.
static bool obey_about_wait(struct task *task, const char *verb, const u64 *numbers, const char *name)
{
    if (strncmp(verb, "wait", 4))
        return false;
    struct wait wait = wait_named(name, numbers[0], numbers[1], numbers[2]);
    wait.object = numbers[3];
    if (!strcmp(verb, "wait-begin"))
        begin_wait(task, wait);
    else if (!strcmp(verb, "wait-often"))
        repeat_wait(task, wait, numbers[4]);
    else if (!strcmp(verb, "wait-after-reply"))
        task->client_wait = wait;
    else
        make_wait(task, wait, numbers[4]);
    return true;
}

static void obey(struct task *task, const char *command)
{
    char verb[32] = "";
    u64 numbers[5] = {0};
    sscanf(command, "%31[a-z-] %lu %lu %lu %lu %lu", verb, numbers, numbers + 1, numbers + 2, numbers + 3,
           numbers + 4);
    const char *text = strchrnul(command, '|');
    text += *text == '|';
    if (obey_about_wait(task, verb, numbers, text))
        return;
    if (!strcmp(verb, "end-wait")) {
        end_wait(task);
    } else if (!strcmp(verb, "log-on")) {
        log_on(task, numbers[0], numbers[1], text);
        trace_session(task);
    } else if (!strcmp(verb, "trace")) {
        task->is_traced = numbers[0];
        trace_session(task);
    } else if (!strcmp(verb, "begin-call")) {
        begin_call(task);
    } else if (!strcmp(verb, "end-call")) {
        end_call(task, text, numbers[0]);
    } else if (!strcmp(verb, "statement")) {
        use_statement(task, numbers[0], numbers[1], text);
    } else if (!strcmp(verb, "parse")) {
        announce_hard_parse(text, task->trace);
    } else if (!strcmp(verb, "commit")) {
        trace_commit(task);
    } else if (!strcmp(verb, "burn")) {
        burn(numbers[0]);
    } else if (!strcmp(verb, "await-post")) {
        while (!await_post(task, 3000000))
            ;
    } else if (!strcmp(verb, "post")) {
        post(numbers[0]);
    } else if (!strcmp(verb, "block")) {
        task->block = (struct block_address){numbers[0], numbers[1], numbers[2], numbers[3]};
    } else if (!strcmp(verb, "get")) {
        get_blocks(task, numbers[0], numbers[1]);
    } else if (!strcmp(verb, "miss")) {
        announce_miss(task, numbers[0]);
    } else if (!strcmp(verb, "verify")) {
        task->counts.disk += numbers[0];
        announce_verified(task, numbers[0]);
    } else {
        must(-1, command);
    }
}

// False once the client has gone.
static bool receive(int client, char **request, size_t *room)
{
    for (size_t length = 0; length < 2 || (*request)[length - 1] || (*request)[length - 2];) {
        if (length == *room)
            *request = realloc(*request, *room += 1 << 16);
        ssize_t more = read(client, *request + length, *room - length);
        if (more <= 0)
            return false;
        length += more;
    }
    return true;
}

void serve(int client)
{
    struct task *task = new_task(NULL);
    open_trace(task);
    const struct wait usual = wait_named("SQL*Net message from client", TCP_DRIVER, 1, 0);
    char *request = NULL;
    size_t room = 0;
    // The first request logs on, so there is no session yet to wait for it.
    for (bool is_asked = receive(client, &request, &room); is_asked;) {
        task->client_wait = usual;
        for (const char *command = request; *command; command += strlen(command) + 1)
            obey(task, command);
        char reply[32];
        if (write(client, reply, snprintf(reply, sizeof reply, "%d %d\n", thread_id(), task->number)) < 0)
            break;
        begin_wait(task, task->client_wait);
        is_asked = receive(client, &request, &room);
        end_wait(task);
    }
    fclose(task->trace);
    if (task->aio)
        syscall(SYS_io_destroy, task->aio);
    free(request);
    free_task(task);
    close(client);
}

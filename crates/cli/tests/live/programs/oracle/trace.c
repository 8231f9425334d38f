// A foreground's own 10046 trace, of what it really did.
#include "oracle.h"

#include <stdarg.h>
#include <sys/time.h>
#include <time.h>

// By the start of an event's name.
static const char *const PARAMETERS[][4] = {
    {"db file s", "file#", "block#", "blocks"},
    {"direct path", "file number", "first dba", "block cnt"},
    {"buffer busy waits", "file#", "block#", "class#"},
    {"log file sync", "buffer#", "sync scn", "p3"},
    {"SQL*Net m", "driver id", "#bytes", "p3"},
    {"enq: TX", "name|mode", "usn<<16 | slot", "sequence"},
    {"latch", "address", "number", "tries"},
    {"PL/SQL lock timer", "duration", "p2", "p3"},
    {"", "p1", "p2", "p3"},
};

__attribute__((format(printf, 2, 3))) static void line(struct task *task, const char *format, ...)
{
    if (!task->is_traced)
        return;
    va_list values;
    va_start(values, format);
    vfprintf(task->trace, format, values);
    va_end(values);
    // Oracle writes each line as it comes.
    if (!task->is_hurried)
        fflush(task->trace);
}

static u64 wall_clock(void)
{
    struct timeval time;
    gettimeofday(&time, NULL);
    return time.tv_sec * 1000000 + time.tv_usec;
}

static u64 cursor(struct task *task)
{
    return task->statement ? 0x7f5b00000000 + (u32)(uintptr_t)task->statement : 0;
}

void open_trace(struct task *task)
{
    char path[4096];
    const char *sid = setting("ORACLE_SID");
    snprintf(path, sizeof path, "%s/trace/%s_ora_%d.trc", setting("ORACLE_HOME"), sid, thread_id());
    task->trace = fopen(path, "w");
    must(task->trace ? 0 : -1, path);
    task->epoch = LAYOUT == 12 ? wall_clock() - now() : 0;
    fprintf(task->trace,
            "Trace file %s\nOracle Database %dc Enterprise Edition Release " VERSION " - Production\n"
            "System name:\tLinux\nNode name:\tstandin\nInstance name: %s\nOracle process number: %d\n"
            "Unix process pid: %d, image: oracle@standin\n\n",
            path, atoi(VERSION), sid, task->number, getpid());
    fflush(task->trace);
}

void trace_session(struct task *task)
{
    u64 wall = wall_clock();
    char stamp[64];
    size_t length = strftime(stamp, sizeof stamp, LAYOUT == 12 ? "%F %T" : "%FT%T",
                             gmtime_r(&(time_t){wall / 1000000}, &(struct tm){0}));
    if (LAYOUT == 12)
        snprintf(stamp + length, sizeof stamp - length, ".%03d", (int)(wall % 1000000 / 1000));
    else
        snprintf(stamp + length, sizeof stamp - length, ".%06d+00:00", (int)(wall % 1000000));
    line(task, "\n*** %s\n*** SESSION ID:(%u.%u) %s\n \n", stamp, task->sid, task->serial, stamp);
    memset(task->introduced, 0, sizeof task->introduced);
}

void trace_statement(struct task *task, u64 command, const char *text)
{
    bool *is_introduced = &task->introduced[((char *)task->statement - sga->library) / 512];
    if (*is_introduced)
        return;
    *is_introduced = true;
    u64 hash = task->statement->hash;
    char id[14] = {0};
    for (int place = 0; place < 13; place++)
        id[12 - place] = "0123456789abcdfghjkmnpqrstuvwxyz"[hash >> 5 * place & 31];
    line(task,
         "=====================\nPARSING IN CURSOR #%lu len=%zu dep=%d uid=104 oct=%lu lid=104 tim=%lu hv=%u "
         "ad='%lx' sqlid='%s'\n%s\nEND OF STMT\n",
         cursor(task), strlen(text), task->call_depth ? task->call_depth - 1 : 0, command,
         task->epoch + now(), (u32)hash, (u64)task->statement, id, text);
}

void trace_wait(struct task *task, const struct wait *wait, u64 ended)
{
    if (!task->is_traced)
        return;
    const char *name = event_name(wait->event);
    const char *const(*known)[4] = PARAMETERS;
    while (strncmp(name, (*known)[0], strlen((*known)[0])))
        known++;
    line(task, "WAIT #%lu: nam='%s' ela= %lu %s=%lu %s=%lu %s=%lu obj#=%d tim=%lu\n", cursor(task), name,
         ended - wait->began, (*known)[1], wait->parameters[0], (*known)[2], wait->parameters[1], (*known)[3],
         wait->parameters[2], (int)wait->object, task->epoch + ended);
}

void trace_call(struct task *task, const char *phase, const struct counts *before, u64 rows)
{
    const struct counts *after = &task->counts;
    char figures[256];
    if (!strcmp(phase, "CLOSE"))
        snprintf(figures, sizeof figures, "dep=%d,type=0", task->call_depth);
    else
        snprintf(figures, sizeof figures, "p=%lu,cr=%lu,cu=%lu,mis=%lu,r=%lu,dep=%d,og=1,plh=0",
                 after->disk - before->disk, after->consistent - before->consistent,
                 after->current - before->current, after->misses - before->misses, rows, task->call_depth);
    line(task, "%s #%lu:c=%lu,e=%lu,%s,tim=%lu\n", phase, cursor(task), after->cpu - before->cpu,
         after->time - before->time, figures, task->epoch + after->time);
}

void trace_commit(struct task *task)
{
    line(task, "XCTEND rlbk=0, rd_only=0, tim=%lu\n", task->epoch + now());
}

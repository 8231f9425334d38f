// Stops, and then has so many children in turn, all with one pid. Each sleeps for 5 ms.
#define _GNU_SOURCE
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    pid_t pid = 0;
    raise(SIGSTOP);
    for (int left = count > 1 ? atoi(arguments[1]) : 0; left > 0; left--) {
        struct clone_args how = {.exit_signal = SIGCHLD};
        if (pid)
            how.set_tid = (unsigned long)&pid, how.set_tid_size = 1;
        pid = syscall(SYS_clone3, &how, sizeof(how));
        if (pid < 0) {
            perror("clone3");
            return 1;
        }
        if (!pid) {
            // It should have left its CPU for good before its pid is another's, as when pids go round.
            sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
            usleep(5000);
            _exit(0);
        }
        waitpid(pid, NULL, 0);
        usleep(10000);
    }
    printf("%d", pid);
    return 0;
}

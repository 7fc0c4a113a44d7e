// What processes and threads share: System V objects, and futexes that have an owner.

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <time.h>

#include "parts.h"

static int id;

static void removeSemaphores(void) { semctl(id, 0, IPC_RMID); }
static void removeQueue(void) { msgctl(id, IPC_RMID, NULL); }

static void showPermissions(const struct ipc_perm* permissions) {
  printf("mode %o\n", permissions->mode & 0777);
  SHOW(permissions->uid == getuid() && permissions->cgid == getgid());
  SHOW(permissions->__seq == (unsigned short)(id >> 15));
}

static int isRecent(time_t moment) { return labs(time(NULL) - moment) < 600; }

union Argument {
  int value;
  void* pointer;
};

static void semaphores(void) {
  MUST((id = semget(IPC_PRIVATE, 3, 0600)) >= 0 && atexit(removeSemaphores) == 0);
  unsigned short values[3] = {1, 258, 0};
  CALL(semctl(id, 0, SETALL, (union Argument){.pointer = values}));
  CALL(semctl(id, 0, SETVAL, (union Argument){.value = 513}));
  CALL(semop(id, (struct sembuf[]){{1, -2, 0}, {0, 1, SEM_UNDO}}, 2));
  CALL(semop(id, &(struct sembuf){2, -1, IPC_NOWAIT}, 1));
  CALL(semtimedop(id, &(struct sembuf){2, -1, 0}, 1, &(struct timespec){0, 1000}));
  CALL(semop(id, &(struct sembuf){3, 1, 0}, 1));
  const pid_t child = fork();
  if (child == 0) {
    _exit(semop(id, &(struct sembuf){2, 2, 0}, 1));
  }
  CALL(semop(id, &(struct sembuf){2, -1, 0}, 1));
  showEnd(child);
  CALL(semctl(id, 0, GETALL, (union Argument){.pointer = values}));
  printf("%d %d %d\n", values[0], values[1], values[2]);
  SHOW(syscall(SYS_semctl, id, 1, GETVAL, 0));
  struct semid_ds status = {.sem_perm = {.uid = getuid(), .gid = getgid(), .mode = 0640}};
  CALL(semctl(id, 0, IPC_SET, (union Argument){.pointer = &status}));
  CALL(semctl(id, 0, IPC_STAT, (union Argument){.pointer = memset(&status, 0, sizeof status)}));
  showPermissions(&status.sem_perm);
  SHOW(status.sem_nsems);
  SHOW(isRecent(status.sem_otime));
  struct seminfo limits;
  CALL(semctl(0, 0, IPC_INFO, (union Argument){.pointer = &limits}));
  SHOW(limits.semvmx);
  CALL(semctl(id, 0, GETALL, (union Argument){.pointer = NULL}));
}

static void messages(void) {
  MUST((id = msgget(IPC_PRIVATE, 0600)) >= 0 && atexit(removeQueue) == 0);
  struct {
    long type;
    char text[8];
  } message = {258, "first"};
  CALL(msgsnd(id, &message, 6, 0));
  message.type = 3;
  CALL(syscall(SYS_msgsnd, id, &message, 2, 0));
  struct msqid_ds status;
  CALL(msgctl(id, IPC_STAT, &status));
  status.msg_qbytes = 1000;
  CALL(msgctl(id, IPC_SET, &status));
  CALL(msgctl(id, IPC_STAT, memset(&status, 0, sizeof status)));
  showPermissions(&status.msg_perm);
  SHOW(status.msg_qnum);
  SHOW(status.msg_qbytes);
  SHOW(status.msg_lspid == getpid() && isRecent(status.msg_stime));
  CALL(msgrcv(id, &message, 1, 258, 0));
  for (int i = 0; i < 2; ++i) {
    SHOW(msgrcv(id, memset(&message, 0, sizeof message), sizeof message.text, -300, 0));
    printf("%ld %s\n", message.type, message.text);
  }
  CALL(msgrcv(id, &message, 8, 0, IPC_NOWAIT));
  CALL(msgsnd(id, &(long){0}, 0, 0));
  CALL(msgsnd(id, (void*)8, 1, 0));
}

static void segments(void) {
  MUST((id = shmget(IPC_PRIVATE, 70000, 0600)) >= 0);
  char* first = shmat(id, NULL, 0);
  CALL(shmctl(id, IPC_RMID, NULL));
  char* second = shmat(id, NULL, SHM_RDONLY);
  SHOW((unsigned long)second % SHMLBA);
  const pid_t child = fork();
  if (child == 0) {
    first[69999] = 42;
    *(volatile char*)second = 1;
    _exit(0);
  }
  showEnd(child);
  SHOW(second[69999]);
  struct shmid_ds status;
  CALL(shmctl(id, IPC_STAT, &status));
  showPermissions(&status.shm_perm);
  SHOW(status.shm_segsz);
  SHOW(status.shm_nattch);
  SHOW(status.shm_cpid == getpid() && isRecent(status.shm_atime));
  CALL(shmat(id, second, 0));
  CALL(shmat(id, NULL, SHM_REMAP));
  SHOW(shmat(id, second, SHM_REMAP) == second);
  CALL(mprotect(second, 65536, PROT_READ));
  CALL(shmdt(second + 65536));
  CALL(shmdt(second));
  CALL(shmdt(second));
  CALL(shmat(id, second + 1, 0));
  SHOW(shmat(id, second + 1, SHM_RND) == second);
  CALL(syscall(SYS_shmdt, second));
  CALL(shmctl(id, IPC_STAT, &status));
  SHOW(status.shm_nattch);
  CALL(shmdt(first));
  CALL(shmctl(id, IPC_STAT, &status));
}

static pthread_mutex_t* newMutex(int robustness, int protocol) {
  pthread_mutex_t* mutex = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  MUST(pthread_mutex_init(mutex, &attributes) == 0);
  return mutex;
}

static void* lockAndLeave(void* mutex) {
  pthread_mutex_lock(mutex);
  return NULL;
}

static void recover(pthread_mutex_t* mutex) {
  CODE(pthread_mutex_consistent(mutex));
  CODE(pthread_mutex_unlock(mutex));
}

enum Ending { Exits, Faults, Executes, IsKilled };

// The owner that is killed first waits until we sleep on its mutex.
static void outlive(pthread_mutex_t* mutex, enum Ending ending) {
  int ends[2];
  MUST(pipe2(ends, O_CLOEXEC) == 0);
  const pid_t child = fork();
  if (child == 0) {
    MUST(pthread_mutex_lock(mutex) == 0 && write(ends[1], "", 1) == 1);
    if (ending == IsKilled) {
      while ((__atomic_load_n(&mutex->__data.__lock, __ATOMIC_SEQ_CST) & FUTEX_WAITERS) == 0) {
        sched_yield();
      }
      raise(SIGKILL);
    }
    if (ending == Executes) {
      execl("/bin/true", "true", NULL);
    }
    _exit(ending == Faults
              ? *(volatile char*)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
              : 0);
  }
  MUST(read(ends[0], ends, 1) == 1);
  if (ending == IsKilled) {
    CODE(pthread_mutex_lock(mutex));
    showEnd(child);
  } else {
    showEnd(child);
    CODE(pthread_mutex_trylock(mutex));
  }
  recover(mutex);
}

static void robust(void) {
  for (int i = 0; i < 2; ++i) {
    pthread_mutex_t* mutex =
        newMutex(PTHREAD_MUTEX_ROBUST, i == 0 ? PTHREAD_PRIO_NONE : PTHREAD_PRIO_INHERIT);
    pthread_t thread;
    pthread_create(&thread, NULL, lockAndLeave, mutex);
    pthread_join(thread, NULL);
    CODE(pthread_mutex_trylock(mutex));
    recover(mutex);
    for (enum Ending ending = Exits; ending <= IsKilled; ++ending) {
      outlive(mutex, ending);
    }
  }
  void* head = NULL;
  size_t size = 0;
  CALL(syscall(SYS_get_robust_list, 0, &head, &size));
  SHOW(head != NULL && size == sizeof(struct robust_list_head));
  CALL(syscall(SYS_set_robust_list, head, size + 1));
}

static int total;

static void* count(void* mutex) {
  for (int i = 0; i < 200; ++i) {
    MUST(pthread_mutex_lock(mutex) == 0);
    const int before = total;
    if (i % 50 == 0) {
      sched_yield();
    }
    total = before + 1;
    MUST(pthread_mutex_unlock(mutex) == 0);
  }
  return NULL;
}

static long futex(int* word, int operation) { return syscall(SYS_futex, word, operation, 0, NULL); }

static void* contend(void* word) {
  CALL(futex(word, FUTEX_TRYLOCK_PI));
  CALL(futex(word, FUTEX_UNLOCK_PI));
  CALL(syscall(SYS_futex, word, FUTEX_LOCK_PI, 0, &(struct timespec){1, 0}));
  return NULL;
}

static void inheritance(void) {
  pthread_mutex_t* mutex = newMutex(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) {
    pthread_create(&threads[i], NULL, count, mutex);
  }
  for (int i = 0; i < 4; ++i) {
    pthread_join(threads[i], NULL);
  }
  SHOW(total);

  int word = 0;
  CALL(futex(&word, FUTEX_LOCK_PI));
  SHOW(word == gettid());
  CALL(futex(&word, FUTEX_LOCK_PI));
  pthread_create(threads, NULL, contend, &word);
  pthread_join(threads[0], NULL);
  CALL(futex(&word, FUTEX_UNLOCK_PI));
  SHOW(word);
  word = FUTEX_TID_MASK;
  CALL(futex(&word, FUTEX_LOCK_PI));
  CALL(futex(NULL, FUTEX_LOCK_PI));
  word = 255;
  SHOW(syscall(SYS_futex, &total, FUTEX_WAKE_OP, 1, 1, &word,
               FUTEX_OP(FUTEX_OP_ADD, 3, FUTEX_OP_CMP_GT, 0)));
  SHOW(word);
}

int main(int argc, char** argv) {
  const struct Part parts[] = {{"semaphores", semaphores},   {"messages", messages},
                               {"segments", segments},       {"robust", robust},
                               {"inheritance", inheritance}, {NULL}};
  return runPart(parts, argc > 1 ? argv[1] : NULL);
}

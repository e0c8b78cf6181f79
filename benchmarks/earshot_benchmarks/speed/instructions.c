/* A QEMU user-mode plugin that lets the guest read how many instructions it has executed:
 * at each getppid(), the count is written to the file that INSTRUCTION_COUNT names.
 * No package ships QEMU's plugin header, so the few calls are declared here. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { AARCH64_GETPPID = 173 };

size_t qemu_plugin_tb_n_insns(void *block);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void *callback, int flags, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void *callback);

int qemu_plugin_version = 4;
static uint64_t count; /* not atomic: the guest computes on one thread */
static int file;

static void on_execute(unsigned cpu, void *length) { count += (uintptr_t)length; }

static void on_translate(uint64_t id, void *block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_execute, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_syscall(uint64_t id, unsigned cpu, int64_t number) {
  if (number == AARCH64_GETPPID && pwrite(file, &count, sizeof count, 0) != sizeof count) abort();
}

int qemu_plugin_install(uint64_t id, void *info, int argc, char **argv) {
  file = open(getenv("INSTRUCTION_COUNT"), O_WRONLY | O_CREAT, 0600);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
  return file < 0;
}

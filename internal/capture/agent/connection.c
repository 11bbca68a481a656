//go:build ignore

// The agent's end of a connection to gpuprof: connection_linux.go has the protocol.
// None is kept open, since a program may close or reuse any descriptor.

#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent.h"
#include "loader.h"
#include "writer.h"

enum { NAME_SIZE = 16, SECRET_SIZE = 64, SYMBOL_MAX = 64 << 10, PATIENCE_S = 5 };

// The build gives the id. gpuprof looks for it in the file, and in each greeting.
static const char id[] = GPUPROF_AGENT_ID;

// These are read at load, as the program may change its environment later.
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static char secret[SECRET_SIZE];

__attribute__((constructor)) static void read_environment(void) {
	sscanf(secure_getenv("GPUPROF_AGENT") ?: "", "%63[^:]:%63s", address.sun_path + 1, secret);
}

#define RETRY(call) TEMP_FAILURE_RETRY(call)

// dial returns a socket, or a negated errno.
static int dial(void) {
	int s = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (s < 0)
		return -errno;
	struct timeval patience = {.tv_sec = PATIENCE_S};
	setsockopt(s, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	setsockopt(s, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
	int error = RETRY(connect(s, (struct sockaddr *)&address, length)) ? errno : 0;
	// Once gpuprof has gone, anyone can listen under its name.
	struct ucred peer;
	length = sizeof peer;
	if (!error && (getsockopt(s, SOL_SOCKET, SO_PEERCRED, &peer, &length) || (peer.uid != 0 && peer.uid != geteuid())))
		error = ECONNREFUSED;
	if (error)
		close(s);
	return error ? -error : s;
}

bool gpuprof_agent_orphaned(void) {
	int s = dial();
	if (s >= 0)
		close(s);
	return s == -ECONNREFUSED;
}

static bool transfer(int s, void *data, size_t size, bool out) {
	for (ssize_t n; size > 0; data = (char *)data + n, size -= n)
		if ((n = RETRY(out ? send(s, data, size, MSG_NOSIGNAL) : recv(s, data, size, 0))) <= 0)
			return false;
	return true;
}

static bool send_message(int s, void *data, uint32_t size) {
	return transfer(s, &size, sizeof size, true) && transfer(s, data, size, true);
}

// greet returns the byte with which gpuprof answers, or -1. A file may come with it.
static int greet(int s, const char *purpose, const char *subject, int *file) {
	char program[PATH_MAX] = "", *text, answer;
	if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
		program[0] = 0;
	int size = asprintf(&text, "%s%c%s%c%s%c%d%c%s%c%.*s", secret, 0, id, 0, purpose, 0, getpid(), 0, program, 0,
	                    SYMBOL_MAX, subject);
	if (size < 0)
		return -1;
	bool sent = send_message(s, text, size);
	free(text);

	_Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
	struct msghdr m = {.msg_iov = &(struct iovec){&answer, 1},
	                   .msg_iovlen = 1,
	                   .msg_control = rights,
	                   .msg_controllen = sizeof rights};
	if (!sent || RETRY(recvmsg(s, &m, MSG_CMSG_CLOEXEC)) != 1)
		return -1;
	struct cmsghdr *header = CMSG_FIRSTHDR(&m);
	if (header && header->cmsg_type == SCM_RIGHTS)
		memcpy(file, CMSG_DATA(header), sizeof *file);
	return answer;
}

uint32_t gpuprof_agent_reply(char *message, struct gpuprof_failure f) {
	if (!f.call)
		return 0;
	memcpy(message, (uint32_t[]){f.result, f.argument}, 8);
	return 8 + sprintf(message + 8, "%s", f.call);
}

// A request is a flag and a name. Its reply is a handle and a text.
static uint32_t load(char *message) {
	char text[PATH_MAX];
	*(uint64_t *)message = gpuprof_load(message + 1, message[0], text, sizeof text);
	return 8 + sprintf(message + 8, "%s", text);
}

static uint32_t perform(struct gpuprof_agent *agent, int file, const char *name, char *message, uint32_t size) {
	if (!strcmp(name, "load"))
		return load(message);
	if (!strcmp(name, "getenv"))
		return sprintf(message, "%.*s", PATH_MAX, getenv(message) ?: "");
	if (!strcmp(name, "map") || !strcmp(name, "run")) {
		*(int32_t *)message = *name == 'm' ? gpuprof_agent_map(agent, file) : gpuprof_agent_run(agent);
		return sizeof(int32_t);
	}
	for (const struct gpuprof_operation *o = agent->operations; o->name; o++)
		if (!strcmp(name, o->name))
			return o->run(message, size);
	return 0;
}

bool gpuprof_agent_join(struct gpuprof_agent *agent) {
	int s = *secret ? dial() : -1, file = -1;
	if (s < 0)
		return false;
	char *message = malloc(GPUPROF_MESSAGE_MAX + 1);
	struct {
		uint32_t size;
		char name[NAME_SIZE];
	} request;
	bool open = message && greet(s, "join", agent->vendor, &file) > 0;
	while (open && transfer(s, &request, sizeof request, false) && request.size <= GPUPROF_MESSAGE_MAX &&
	       transfer(s, message, request.size, false)) {
		message[request.size] = request.name[NAME_SIZE - 1] = 0;
		open = send_message(s, message, perform(agent, file, request.name, message, request.size));
	}
	free(message);
	if (file >= 0)
		close(file);
	close(s);
	return agent->running;
}

bool gpuprof_agent_chooses(const char *symbol) {
	// An entry is a name's hash, with the answer in its lowest bit.
	enum { ENTRIES = 1 << 14, PROBES = 16 };
	static _Atomic uint64_t answers[ENTRIES];
	static _Atomic bool unanswered;
	uint64_t hash = hash_name(symbol ?: "");
	uint64_t key = hash << 2 | 2;
	_Atomic uint64_t *entry = NULL;
	for (int i = 0; i < PROBES && (!entry || *entry); i++)
		if ((*(entry = &answers[((hash >> 32) + i) % ENTRIES]) & ~1ull) == key)
			return *entry & 1;
	int s = unanswered ? -1 : dial(), file = -1, answer = -1;
	if (s >= 0) {
		if ((answer = greet(s, "choose", symbol ?: "", &file)) < 0)
			unanswered = true; // so that only one launch waits in vain
		close(s);
	}
	if (answer >= 0)
		*entry = key | (answer > 0);
	else if (s != -ECONNREFUSED) // which says that the recording is over
		gpuprof_agent_note_unanswered();
	return answer > 0;
}

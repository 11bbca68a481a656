//go:build ignore

// The agent's end of a connection to gpuprof: connection_linux.go has the protocol.
// No connection is kept open, since a program may close or reuse any descriptor.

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
#include "hoststack.h"
#include "loader.h"
#include "writer.h"

enum { NAME_SIZE = 16, SECRET_SIZE = 64, SYMBOL_MAX = 64 << 10, TIMEOUT_S = 5 };

// The build gives the id. gpuprof looks for it in the file, and in each handshake.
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
	struct timeval timeout = {.tv_sec = TIMEOUT_S};
	setsockopt(s, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
	setsockopt(s, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
	int error = RETRY(connect(s, (struct sockaddr *)&address, length)) ? errno : 0;
	// Once gpuprof has ended, anyone can listen under its name, so the listener must be this user or root.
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
	char *at = data;
	while (size > 0) {
		ssize_t n = RETRY(out ? send(s, at, size, MSG_NOSIGNAL) : recv(s, at, size, 0));
		if (n <= 0)
			return false;
		at += n;
		size -= n;
	}
	return true;
}

static bool send_message(int s, void *data, uint32_t size) {
	return transfer(s, &size, sizeof size, true) && transfer(s, data, size, true);
}

// handshake returns the byte with which gpuprof answers, or -1. A file may come with it.
static int handshake(int s, const char *purpose, const char *subject, int *file) {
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

static uint32_t reply_errno(char *message, int32_t error) {
	memcpy(message, &error, sizeof error);
	return sizeof error;
}

static uint32_t perform(struct gpuprof_agent *agent, int file, const char *name, char *message, uint32_t size) {
	if (!strcmp(name, "load"))
		return load(message);
	if (!strcmp(name, "getenv"))
		return sprintf(message, "%.*s", PATH_MAX, getenv(message) ?: "");
	if (!strcmp(name, "map"))
		return reply_errno(message, gpuprof_agent_map(agent, file));
	if (!strcmp(name, "stacks")) {
		agent->stacks = gpuprof_stacks_attach(&agent->spool, *(uint32_t *)message);
		return reply_errno(message, agent->stacks ? 0 : errno);
	}
	if (!strcmp(name, "run"))
		return reply_errno(message, gpuprof_agent_run(agent));
	for (const struct gpuprof_operation *o = agent->operations; o->name; o++)
		if (!strcmp(name, o->name))
			return o->run(message, size);
	return 0;
}

// serve_request reports whether the connection is still open.
static bool serve_request(struct gpuprof_agent *agent, int s, int file, char *message) {
	struct {
		uint32_t size;
		char name[NAME_SIZE];
	} request;
	if (!transfer(s, &request, sizeof request, false) || request.size > GPUPROF_MESSAGE_MAX)
		return false;
	if (!transfer(s, message, request.size, false))
		return false;
	message[request.size] = 0;
	request.name[NAME_SIZE - 1] = 0;
	uint32_t size = perform(agent, file, request.name, message, request.size);
	return send_message(s, message, size);
}

bool gpuprof_agent_join(struct gpuprof_agent *agent) {
	int s = *secret ? dial() : -1, file = -1;
	if (s < 0)
		return false;
	char *message = malloc(GPUPROF_MESSAGE_MAX + 1);
	bool open = message && handshake(s, "join", agent->vendor, &file) > 0;
	while (open)
		open = serve_request(agent, s, file, message);
	free(message);
	if (file >= 0)
		close(file);
	close(s);
	return agent->running;
}

// gpuprof's answers are kept by the hash of the kernel's name, with the answer in the lowest bit.
enum { ANSWERS = 1 << 14, PROBES = 16 };
static _Atomic uint64_t answers[ANSWERS];

void gpuprof_agent_forget_choices(void) {
	for (int i = 0; i < ANSWERS; i++)
		if (answers[i])
			answers[i] = 0;
}

// ask returns gpuprof's answer, or -1 if there is none.
static int ask(const char *symbol) {
	static _Atomic bool unanswered; // once it is set nothing more is asked, so that only one launch waits in vain
	int s = unanswered ? -1 : dial(), file = -1, answer = -1;
	if (s >= 0) {
		answer = handshake(s, "choose", symbol, &file);
		if (answer < 0)
			unanswered = true;
		close(s);
	}
	if (answer < 0 && s != -ECONNREFUSED) // a refusal says that the recording is over
		gpuprof_agent_note_unanswered();
	return answer;
}

bool gpuprof_agent_chooses(const char *symbol) {
	symbol = symbol ?: "";
	uint64_t hash = hash_name(symbol), key = hash << 2 | 2;
	_Atomic uint64_t *entry = NULL;
	for (int i = 0; i < PROBES; i++) {
		entry = &answers[((hash >> 32) + i) % ANSWERS];
		uint64_t known = *entry;
		if ((known & ~1ull) == key)
			return known & 1;
		if (!known)
			break;
	}
	int answer = ask(symbol);
	if (answer >= 0)
		*entry = key | (answer > 0);
	return answer > 0;
}

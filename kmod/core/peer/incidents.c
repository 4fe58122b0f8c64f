// SPDX-License-Identifier: GPL-2.0-only
/* Reports each stop and revocation: in the kernel log, to a tracepoint, and to `gpup2p list`. */
#include <linux/pid_namespace.h>

#include "core/peer/peer.h"

#define CREATE_TRACE_POINTS
#include "core/trace.h"

/* The result borrows the current task's reference to its PID. */
struct gpup2p_process gpup2p_current_process(void)
{
	struct gpup2p_process process = { .pid = task_tgid(current), .uid = current_euid() };

	get_task_comm(process.command, current->group_leader);
	return process;
}

static const char *action_of(const struct gpup2p_event *event)
{
	if (event->flags & GPUP2P_INCIDENT_WHOLE_CARD)
		return "stopped all DMA";
	return event->flags & GPUP2P_INCIDENT_STOPPED ? "stopped DMA" : "left DMA enabled";
}

/* Completes a sentence whose subject is the event's process. */
static const char *cause_of(const struct gpup2p_event *event)
{
	if (event->flags & GPUP2P_INCIDENT_REQUESTED)
		return "could not stop the card itself";
	switch (event->reason) {
	case GPUP2P_REASON_ABANDONED:
		return "ended without releasing its pins";
	case GPUP2P_REASON_RELEASED:
		return "released memory that the card went on writing";
	case GPUP2P_REASON_PEER_GONE:
		return "disabled, unbound or removed the card";
	case GPUP2P_REASON_GPU_GONE:
		return "unbound or removed the GPU";
	case GPUP2P_REASON_SUSPENDED:
		return "suspended the system";
	case GPUP2P_REASON_VRAM_LOST:
		return "had a marker that was overwritten, as by a GPU reset";
	default:
		return "had a buffer that its exporter took back";
	}
}

static const char *remedy_of(const struct gpup2p_peer *peer, const struct gpup2p_event *event)
{
	if (event->reason == GPUP2P_REASON_PEER_GONE)
		return "open the card again once it is enabled";
	if (peer->stopped)
		return "halt the card's DMA engine, then run `gpup2p restart`";
	if (event->reason == GPUP2P_REASON_ABANDONED)
		return "the program should stop the card and release its pins before it ends";
	if (event->reason == GPUP2P_REASON_RELEASED)
		return "the program should stop the card before it releases its pins";
	return "pin new buffers and start the card again";
}

void gpup2p_report_event(struct gpup2p_peer *peer, const struct gpup2p_event *event)
{
	const struct gpup2p_process *process = &event->process;
	struct gpup2p_event *kept;

	lockdep_assert_held(&peer->lock);
	peer->pins_revoked += event->revoked;
	peer->stops += !!(event->flags & GPUP2P_INCIDENT_STOPPED);
	if (peer->event_count == GPUP2P_MAX_INCIDENTS) {
		put_pid(peer->events[0].process.pid);
		memmove(peer->events, peer->events + 1, --peer->event_count * sizeof(*kept));
	}
	kept = &peer->events[peer->event_count++];
	*kept = *event;
	kept->time = ktime_get_real_seconds();
	get_pid(kept->process.pid);

	trace_gpup2p_incident(peer, event);
	/* Any user of the card can cause events, so the log needs a limit. */
	if (__ratelimit(&peer->log_limit))
		pci_warn(peer->pdev,
			 "gpup2p: %s and revoked %u pin%s, because process %d (%*pE, uid %u) %s: %s\n",
			 action_of(event), event->revoked, event->revoked == 1 ? "" : "s",
			 pid_nr(process->pid), (int)strlen(process->command), process->command,
			 from_kuid(&init_user_ns, process->uid), cause_of(event),
			 remedy_of(peer, event));
}

void gpup2p_report_restart(struct gpup2p_peer *peer)
{
	struct gpup2p_process process = gpup2p_current_process();

	if (__ratelimit(&peer->log_limit))
		pci_info(peer->pdev, "gpup2p: process %d (%*pE, uid %u) restarted the card\n",
			 pid_nr(process.pid), (int)strlen(process.command), process.command,
			 from_kuid(&init_user_ns, process.uid));
}

static void describe(const struct gpup2p_event *event, struct gpup2p_incident *incident)
{
	incident->time = event->time;
	incident->reason = event->reason;
	incident->flags = event->flags;
	incident->revoked = event->revoked;
	incident->pid = pid_vnr(event->process.pid);
	incident->uid = from_kuid_munged(current_user_ns(), event->process.uid);
	/* The name of a process in another container is not the caller's to see. */
	if (incident->pid)
		strscpy(incident->command, event->process.command, sizeof(incident->command));
}

void gpup2p_incidents_describe(const struct gpup2p_peer *peer, struct gpup2p_peer_status *status)
{
	u32 i;

	lockdep_assert_held(&peer->lock);
	status->incident_count = peer->event_count;
	for (i = 0; i < peer->event_count; i++)
		describe(&peer->events[i], &status->incidents[i]);
}

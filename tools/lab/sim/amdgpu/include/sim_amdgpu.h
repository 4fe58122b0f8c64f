/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * What the simulated amdgpu adds to the real one's ioctls, on its DRM nodes. Each names a buffer by
 * its dma-buf. docs/lab.md lists the simulator's switches.
 */
#ifndef _SIM_AMDGPU_H
#define _SIM_AMDGPU_H

#include <linux/ioctl.h>
#include <linux/types.h>

/*
 * Does what KFD would: gives the buffer a GPU virtual address in the calling process, for amd_rdma
 * to find. With a dmabuf of -1, takes the address away. So does closing the DRM file.
 */
struct sim_amdgpu_address {
	__s32 dmabuf;
	__u32 reserved;
	__aligned_u64 gpu_address;
};

/* Where a buffer lies. All but the first field are output. */
struct sim_amdgpu_where {
	__s32 dmabuf;
	__u32 in_vram;
	__u32 pin_count;
};

/* Reads or writes a buffer as the GPU would: wherever it lies, and without moving it. */
struct sim_amdgpu_access {
	__s32 dmabuf;
	__u32 write;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 data;
};

/* Driver ioctls start at 0x40, and amdgpu's end far below these. */
#define DRM_IOCTL_SIM_AMDGPU_ADDRESS _IOW('d', 0x70, struct sim_amdgpu_address)
#define DRM_IOCTL_SIM_AMDGPU_WHERE _IOWR('d', 0x71, struct sim_amdgpu_where)
#define DRM_IOCTL_SIM_AMDGPU_ACCESS _IOW('d', 0x72, struct sim_amdgpu_access)

#endif /* _SIM_AMDGPU_H */

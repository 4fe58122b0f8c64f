/* SPDX-License-Identifier: GPL-2.0-only */
/* The version of all the modules. Keep it equal to the version in dkms.conf and p2p/version.h. */
#ifndef GPUP2P_VERSION_H
#define GPUP2P_VERSION_H

#define GPUP2P_MODULE_VERSION "0.3.0"

#endif

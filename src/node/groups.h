/* The order in which a node's ranks combine, whatever the size of the data: 8 ranks in a row form
 * a group, 8 groups the next, and so on. Each group combines its members from first to last. */
#ifndef TUTTI_GROUPS_H
#define TUTTI_GROUPS_H

enum { GROUP = 8 };

#endif

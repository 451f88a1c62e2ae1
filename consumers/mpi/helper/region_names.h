/* How the library tells the helper of a region whose name is not certain when it begins. Such a region is
 * marked under a name with one of these prefixes, and late_names.hpp puts the true one in its self.
 */
#ifndef HWTAP_MPI_REGION_NAMES_H
#define HWTAP_MPI_REGION_NAMES_H

/* What a region is called if it is given no name. */
#define HWTAP_UNNAMED_REGION "MPI_Pcontrol"

enum {
  /* A key follows, which keeps apart the totals of regions that may get different names. */
  HWTAP_NAMELESS_PREFIX = '\x1c',
  /* Marks an empty region that names an enclosing one. After it come '0' plus the number of nameless regions
     between the two, and then the name. */
  HWTAP_NAMING_PREFIX = '\x1e'
};

#endif

// Compiles only if Gabbro's prototypes are the reference's.
#include <lapacke.h>

// Ours leave out the hidden string length.
#define sgetrs_ our_sgetrs
#define dgetrs_ our_dgetrs
#define cgetrs_ our_cgetrs
#define zgetrs_ our_zgetrs
#define sgbtrs_ our_sgbtrs
#define dgbtrs_ our_dgbtrs
#define cgbtrs_ our_cgbtrs
#define zgbtrs_ our_zgbtrs
#define sgecon_ our_sgecon
#define dgecon_ our_dgecon
#define cgecon_ our_cgecon
#define zgecon_ our_zgecon
#define slange_ our_slange
#define dlange_ our_dlange
#define clange_ our_clange
#define zlange_ our_zlange

#include <gabbro.h>
#include <gabbro_lapacke.h>

/* The chips that the Ascend simulator can be, as values of its option `version`. */
#ifndef TENON_SIM_ASCEND_CHIPS_H
#define TENON_SIM_ASCEND_CHIPS_H

enum {
  /* The first Atlas training card: no capture, 32-bit fill, or 2D copy within the device. */
  CHIP_910A = 1,
  /* Atlas A2, the default. */
  CHIP_910B = 2,
  /* Here its kernel images have parameter tables, and lay arguments out as C would. */
  CHIP_950 = 3,
};

#endif

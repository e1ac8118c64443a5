# A drug in the blood after two sizes of tablet. It knows nothing of thalweg.
BEGIN {
    absorption = ARGV[1]; clearance = ARGV[2]; volume = ARGV[3]; step = 0.01
    print "one compartment, in steps of", step, "h"
    print "# dose  hour  plasma  urine"
    for (dose = 100; dose <= 300; dose += 200) {
        gut = dose; blood = urine = 0
        for (i = 0; i <= 2400; i++) {
            if (i % 25 == 0) printf "%5d %6.2f %13.6e %13.6e\n", dose, i * step, blood / volume, urine
            taken = absorption * gut * step; cleared = clearance / volume * blood * step
            gut -= taken; blood += taken - cleared; urine += cleared
        }
    }
    print "done"
}

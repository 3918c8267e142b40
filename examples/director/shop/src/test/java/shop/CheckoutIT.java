package shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class CheckoutIT {
    @Test
    public void totalsAWholeOrder() {
        assertEquals(1700, new Basket().add(250, 4).add(100, 7).total());
    }
}
